//! No file makes the loader or the machine panic.

use std::fs;
use std::time::Duration;

use wavelock_sim::{CodeObject, Error, Options, ParamKind};

use crate::check;
use crate::compile::{code, file};

fn bytes() -> Vec<u8> {
    fs::read(file(("gfx942", ""))).unwrap()
}

#[test]
fn kernels_are_described_even_for_a_target_that_is_not_simulated() {
    let code = code(("gfx1010", ""));
    assert_eq!((code.gfx(), code.version()), ("gfx1010", 6));
    assert!(matches!(code.target(), Err(Error::UnknownTarget(_))));

    let kernel = code.kernel("store_at").unwrap();
    let params: Vec<_> = kernel
        .params
        .iter()
        .map(|it| (it.kind, it.offset, it.size))
        .collect();
    assert_eq!(
        params,
        [(ParamKind::Pointer, 0, 8), (ParamKind::Value, 8, 8)]
    );
    assert_eq!((kernel.wave_size, kernel.max_workgroup_size), (32, 1024));
    assert_eq!(code.kernel("reverse_in_lds").unwrap().lds_bytes, 1024);
}

#[test]
fn a_disassembly_holds_one_kernel() {
    let text = code(("gfx942", "")).disassemble("spin_lock").unwrap();
    assert_eq!(text.matches("buffer_wbl2 sc1").count(), 1, "{text}");
    assert_eq!(text.lines().last(), Some("s_endpgm"));
}

#[test]
fn a_file_that_is_cut_anywhere_is_damaged() {
    let bytes = bytes();
    for len in (0..bytes.len()).step_by(7) {
        assert!(
            matches!(CodeObject::parse(&bytes[..len]), Err(Error::Damaged(_))),
            "{len}"
        );
    }
}

#[test]
fn other_files_are_foreign() {
    let object = fs::read(file(("gfx942", "")).with_extension("o")).unwrap();
    let program = fs::read(std::env::current_exe().unwrap()).unwrap();
    let mut version_3 = bytes();
    version_3[8] = 1;
    for bytes in [
        &object,
        &program,
        &version_3,
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        b"text",
    ] {
        assert!(matches!(CodeObject::parse(bytes), Err(Error::Foreign(_))));
    }
}

#[test]
fn a_huge_file_is_refused_unread() {
    let path = file(("gfx942", "")).with_extension("huge");
    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    let result = CodeObject::open(&path);
    fs::remove_file(path).unwrap();
    assert!(matches!(result, Err(Error::TooLarge { .. })));
}

#[test]
fn seeded_mutations_give_an_error_or_a_report() {
    let original = bytes();
    let options = Options::default().timeout(Duration::from_millis(20));
    let (mut refused, mut ran) = (0, 0);
    for seed in 0..4000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = original.clone();
        // The headers at both ends are small, but they steer everything else.
        let len = bytes.len();
        let region = random
            .choice([0..1024, 0..len, len / 2..len, len - 1024..len])
            .unwrap();
        for _ in 0..random.usize(1..12) {
            let any = random.u8(..);
            bytes[random.usize(region.clone())] = random.choice([0, 0x7f, 0xff, any]).unwrap();
        }
        match CodeObject::parse(&bytes) {
            Err(_) => refused += 1,
            // Decoding takes far longer than parsing.
            Ok(code) if seed % 16 == 0 => {
                for kernel in code.kernels().iter().take(12) {
                    let check = check(&code, &kernel.name, 2, 1).options(options.clone());
                    ran += u32::from(check.run(seed).is_ok());
                }
            }
            Ok(_) => {}
        }
    }
    assert!(refused > 500 && ran > 500, "{refused} refused, {ran} ran");
}
