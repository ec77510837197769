//! The HIP back end beside another user of the runtime, and on two GPUs.

use std::ffi::{c_int, c_uint, c_void};
use std::process::Command;
use std::ptr::null_mut;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use host_tests::{assert_says, assert_works, device, kernels, options, stand_in, two_gpus};
use wavelock::{Mutex, wave};
use wavelock_host::{Error, Launch, Result, Shape};

use crate::on_stand_in;

const TWO_GPUS: &str = "_GFX=gfx942,gfx1100";

unsafe extern "C" {
    fn hipGetDevice(index: *mut c_int) -> c_uint;
    safe fn hipSetDevice(index: c_int) -> c_uint;
    fn hipMalloc(pointer: *mut *mut u32, bytes: usize) -> c_uint;
    fn hipFree(pointer: *mut u32) -> c_uint;
    fn hipStreamCreate(stream: *mut *mut c_void) -> c_uint;
    fn hipStreamSynchronize(stream: *mut c_void) -> c_uint;
    fn hipStreamDestroy(stream: *mut c_void) -> c_uint;
    fn hipMemsetAsync(to: *mut u32, byte: c_int, bytes: usize, stream: *mut c_void) -> c_uint;
    fn hipMemcpyDtoHAsync(to: *mut u32, from: *mut u32, bytes: usize, on: *mut c_void) -> c_uint;
}

#[test]
fn a_launch_takes_its_place_on_another_librarys_stream_and_memory() {
    on_stand_in("", || {
        let device = device();
        let mut ours = device.zeroed_buffer::<u32>(2).unwrap();
        let (mut theirs, mut raw, mut out) = (null_mut(), null_mut(), [0; 2]);
        // SAFETY: each range is eight bytes long, and is used in the order of one stream.
        unsafe {
            assert_eq!(hipMalloc(&mut theirs, 8) | hipStreamCreate(&mut raw), 0);
            let input = device.buffer_from_raw_parts(theirs, 2).unwrap();
            let mut stream = device.stream_from_raw(raw).unwrap();

            assert_eq!(hipMemsetAsync(theirs, 1, 8, raw), 0);
            let step = kernels::step(&input, &mut ours, 1);
            stream.launch(step, Shape::new(1, 2)).unwrap();
            assert_eq!(
                hipMemcpyDtoHAsync(out.as_mut_ptr(), ours.as_ptr(), 8, raw),
                0
            );
            assert_eq!(hipStreamSynchronize(raw), 0);
            assert_eq!(out, [0x0303_0304; 2]);

            // Giving either back a second time would fail.
            drop((stream, input));
            assert_eq!(hipFree(theirs) | hipStreamDestroy(raw), 0);
        }
    });
}

#[test]
fn each_gpu_gets_its_own_code_and_the_threads_current_one_stays() {
    on_stand_in(TWO_GPUS, || {
        let listed = options().list().unwrap().into_iter();
        assert!(listed.map(|info| info.target).eq(["gfx942", "gfx1100"]));
        for chosen in [0, 1] {
            assert_eq!(hipSetDevice(chosen), 0);
            two_gpus(&options()).iter().for_each(assert_works);
            let mut current = -1;
            // SAFETY: the call writes one integer.
            assert_eq!(unsafe { hipGetDevice(&mut current) }, 0);
            assert_eq!(current, chosen);
        }
    });
}

#[test]
fn a_stream_that_hangs_loses_its_own_gpu_only() {
    on_stand_in(TWO_GPUS, || {
        let [lost, healthy] = two_gpus(&options());
        let (flag, numbers) = (lost.zeroed_object().unwrap(), lost.buffer(&[1]).unwrap());
        let mut on_host = lost.zeroed_pinned::<u32>(1).unwrap();
        let mut stream = lost.stream().unwrap().deadline(Duration::ZERO);
        let spin = kernels::spin_deaf(&flag);
        stream.launch(spin, Shape::new(1, 1)).unwrap();
        stream.download(&mut on_host, &numbers).unwrap();
        assert_says(stream.wait(), &["`spin_deaf`", "still runs"]);
        assert!(matches!(numbers.read(), Err(Error::DeviceLost)));
        // The copy is still queued.
        assert!(matches!(on_host.as_slice(), Err(Error::InUse { .. })));

        let (done, is_done) = mpsc::channel();
        thread::spawn(move || {
            drop((stream, flag, numbers, on_host, lost));
            assert_works(&healthy);
            // Freeing host memory, such as the module's mailbox, would wait for every GPU.
            drop(healthy);
            done.send(())
        });
        is_done.recv_timeout(Duration::from_secs(60)).unwrap();
    });
}

#[test]
fn grids_that_each_fill_the_gpu_take_turns_across_streams() {
    on_stand_in("_COOPERATIVE=0", || {
        let device = device();
        let mut streams = [(); 2].map(|()| device.stream().unwrap());
        for stream in &mut streams {
            let barrier = device.zeroed_object().unwrap();
            let gather = kernels::gather(&barrier);
            stream.launch(gather, Shape::new(4 * 32, 64)).unwrap();
        }
        streams.iter_mut().for_each(|it| it.wait().unwrap());
    });
}

#[test]
fn more_streams_than_hardware_queues_leave_the_queues_as_they_were() {
    on_stand_in("", || {
        let device = device();
        drop([(); 4].map(|()| device.stream().unwrap()));
        let roll = device.zeroed_object().unwrap();
        let (call, one) = (|| kernels::roll_call(&roll, 4), Shape::new(1, 1));
        let all = (1..4).fold(Launch::new(call(), one), |all, _| {
            all.alongside(call(), one)
        });
        device.run(all.deadline(Duration::from_secs(5))).unwrap();
    });
}

/// Has both GPUs add under one lock in host memory.
fn share_a_lock(scope: &str) -> Result<()> {
    let gpus = two_gpus(&options());
    let meeting = gpus[0].shared(kernels::Meeting::default())?;
    let mut streams = [gpus[0].stream()?, gpus[1].stream()?];
    // The host holds the lock until both are queued. Otherwise it might have seen the first kernel
    // release the lock, which would order the two.
    wave::solo(|solo| -> Result<()> {
        let _held = meeting.total.lock(solo);
        for (gpu, stream) in gpus.iter().zip(&mut streams) {
            if scope == "system" {
                stream.launch(kernels::meet(meeting.remote()), Shape::new(2, 64))?;
            } else {
                let lock = (&raw const meeting.total).cast::<Mutex<u64>>().cast_mut();
                // SAFETY: the two locks differ only in their scope, and the race is simulated.
                let lock = unsafe { gpu.buffer_from_raw_parts(lock, 1) }?.into_object()?;
                let input = gpu.buffer(&[1; 128])?;
                stream.launch(kernels::sum(&lock, &input, 1), Shape::new(2, 64))?;
            }
        }
        Ok(())
    })?;
    streams.iter_mut().try_for_each(|stream| stream.wait())
}

#[test]
fn the_checker_passes_a_system_scope_lock_on_two_gpus_and_reports_an_agent_scope_one() {
    const SCOPE: &str = "HOST_TESTS_SCOPE";
    if let Ok(scope) = env::var(SCOPE) {
        return share_a_lock(&scope).unwrap();
    }
    for (scope, status) in [("system", 0), ("agent", 1)] {
        let mut check = Command::new(stand_in());
        check
            .args(["--gfx", "gfx942,gfx942", "--"])
            .arg(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact"])
            .envs([(SCOPE, scope), ("WAVELOCK_BACKEND", "hip")]);
        let output = check.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{scope}: {stderr}");
        assert_eq!(stderr.contains("unsynchronised"), status == 1, "{stderr}");
    }
}
