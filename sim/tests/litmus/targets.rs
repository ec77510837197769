//! Every processor that is simulated, and which code each one loads.

use wavelock_sim::{Error, Gpu, Launch, Options, Target};

use crate::check;
use crate::compile::code;

#[test]
fn each_target_passes_a_correct_lock_and_catches_broken_ones() {
    for &target in Target::ALL {
        let code = code((target.name(), ""));
        assert_eq!(code.target().unwrap(), target);
        let run = check(&code, "leader_locks", 6, 128).run(0).unwrap();
        run.assert_clean();
        assert_eq!(run.words(0)[0], 6, "{target}");
        for (kernel, cause) in [("no_acquire", "no acquire"), ("no_release", "no release")] {
            let run = check(&code, kernel, 2, 1).run(0).unwrap();
            let mut findings = run.report.findings.iter();
            assert!(
                findings.any(|it| it.detail.contains(cause)),
                "{kernel} on {target}"
            );
        }
    }
}

#[test]
fn a_gpu_runs_its_familys_generic_code_and_not_its_siblings() {
    for (gpu, generic, sibling) in [
        (Target::Gfx950, "gfx9-4-generic", "gfx942"),
        (Target::Gfx1036, "gfx10-3-generic", "gfx1030"),
        (Target::Gfx1151, "gfx11-generic", "gfx1150"),
        (Target::Gfx1200, "gfx12-generic", "gfx1201"),
    ] {
        let mut gpu = Gpu::new(gpu);
        let refused = gpu.load(&code((sibling, "")));
        assert!(matches!(refused, Err(Error::WrongTarget { .. })));

        let module = gpu.load(&code((generic, ""))).unwrap();
        let buffer = gpu.alloc(4096).unwrap();
        let launch = Launch::new(&module, "spin_lock").unwrap().grid([5, 1, 1]);
        let launch = launch.args(buffer.to_le_bytes());
        assert!(gpu.run(&[launch], &Options::default()).unwrap().is_clean());
        let mut count = [0; 4];
        gpu.read(buffer, &mut count).unwrap();
        assert_eq!(u32::from_le_bytes(count), 5, "{generic}");
    }
}
