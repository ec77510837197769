//! Memory and streams by their raw handles. Here they are ours on both sides; `hip` and `simulator`
//! have those of others.

use std::ptr;

use host_tests::{assert_says, device, kernels};
use wavelock::Mutex;
use wavelock_host::{Result, Shape};

#[test]
fn a_pointer_that_is_handed_out_names_the_memory_and_does_not_own_it() -> Result<()> {
    let device = device();
    let (numbers, total) = (device.buffer(&[1, 2, 3, 4])?, device.object(Mutex::new(5))?);
    // SAFETY: the owners live, and are left alone meanwhile.
    let (tail, lock) = unsafe {
        (
            device.buffer_from_raw_parts(numbers.slice(1..).as_ptr(), 3)?,
            device.buffer_from_raw_parts(total.as_ptr(), 1)?,
        )
    };
    let lock = lock.into_object()?;
    device.launch(kernels::sum(&lock, &tail, 10), Shape::new(1, 8))?;
    drop((tail, lock));
    assert_eq!(total.read()?.into_inner(), 95);
    assert_eq!(numbers.read()?, [1, 2, 3, 4]);
    assert_says(numbers.into_object(), &["4 values is no object"]);
    Ok(())
}

#[test]
fn a_null_or_misaligned_pointer_is_refused_unless_it_names_nothing() -> Result<()> {
    let device = device();
    let numbers = device.buffer(&[1_u32, 2])?;
    // SAFETY: each is refused, or has no bytes.
    let adopt = |pointer: *mut u32, len| unsafe { device.buffer_from_raw_parts(pointer, len) };
    assert_says(adopt(ptr::null_mut(), 1), &["not null"]);
    let odd = numbers.as_ptr().wrapping_byte_add(1);
    assert_says(adopt(odd, 1), &["`u32`", "aligned to 4"]);
    assert_says(adopt(numbers.as_ptr(), usize::MAX), &["no memory holds"]);

    let (total, empty) = (device.zeroed_object()?, adopt(ptr::null_mut(), 0)?);
    device.launch(kernels::sum(&total, &empty, 1), Shape::new(1, 8))?;
    assert_eq!(total.read()?.into_inner(), 0);
    Ok(())
}

#[test]
fn a_stream_from_a_handle_leaves_it_to_its_owner() -> Result<()> {
    let device = device();
    let (mut owner, input) = (device.stream()?, device.buffer(&[1, 2])?);
    let total = device.zeroed_object()?;
    for handle in [owner.as_raw(), ptr::null_mut()] {
        // SAFETY: one is a live stream of this GPU, and the other its default stream.
        let mut guest = unsafe { device.stream_from_raw(handle) }?;
        assert_eq!(guest.as_raw(), handle);
        guest.launch(kernels::sum(&total, &input, 1), Shape::new(1, 8))?;
        guest.wait()?;
    }
    owner.launch(kernels::sum(&total, &input, 10), Shape::new(1, 8))?;
    owner.wait()?;
    assert_eq!(total.read()?.into_inner(), 36);
    Ok(())
}
