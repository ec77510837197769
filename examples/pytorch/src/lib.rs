//! The library that `moments.py` loads. It launches on its caller's memory and stream.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use moments_kernels::{LOCKS, update};
use wavelock::LockTable;
use wavelock_host::{Device, Object, Options, Result, Shape, Stream};

/// What each of the caller's streams needs. With a device of its own, it has its own faults too.
struct Queue {
    device: Device,
    stream: Stream<'static>,
    locks: Object<LockTable<LOCKS>>,
}

/// By back end, GPU and stream.
static QUEUES: Mutex<BTreeMap<(String, u32, usize), Queue>> = Mutex::new(BTreeMap::new());

/// One call of the kernel, as `moments.py` declares it too.
#[repr(C)]
pub struct Update {
    backend: *const c_char,
    gpu: u32,
    stream: *mut c_void,
    rows: *mut [f64; 3],
    row_count: usize,
    keys: *mut i64,
    values: *mut f32,
    len: usize,
}

/// Takes the text of an error.
type OnError = extern "C" fn(*const u8, usize);

/// Queues the kernel, and does not wait for it.
///
/// # Safety
///
/// `backend` is a C string. The stream is of that GPU, and is never destroyed. The three arrays are
/// on that GPU, and do not overlap; whatever else uses or frees them does so in the stream's order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn moments_update(call: &Update, on_error: OnError) {
    // SAFETY: the caller's promise.
    report(unsafe { queue(call) }, on_error);
}

/// Waits for all that is queued.
#[unsafe(no_mangle)]
pub extern "C" fn moments_wait(on_error: OnError) {
    for queue in QUEUES.lock().unwrap().values_mut() {
        let result = queue.stream.wait();
        report(queue.recover(result), on_error);
    }
}

/// # Safety
///
/// As for [`moments_update`].
unsafe fn queue(call: &Update) -> Result<()> {
    // SAFETY: the caller vouches for the string.
    let backend = unsafe { CStr::from_ptr(call.backend) }.to_string_lossy();
    let mut queues = QUEUES.lock().unwrap();
    let queue = match queues.entry((backend.to_string(), call.gpu, call.stream.addr())) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let options = Options::new().backend(backend.parse()?).gpu(call.gpu);
            let device = options.open(wavelock_host::kernels!())?;
            new.insert(Queue {
                // SAFETY: the caller vouches for the stream.
                stream: unsafe { device.stream_from_raw(call.stream) }?,
                locks: device.zeroed_object()?,
                device,
            })
        }
    };
    let device = &queue.device;
    // SAFETY: the caller vouches for the arrays.
    let (mut rows, keys, values) = unsafe {
        (
            device.buffer_from_raw_parts(call.rows, call.row_count)?,
            device.buffer_from_raw_parts(call.keys, call.len)?,
            device.buffer_from_raw_parts(call.values, call.len)?,
        )
    };
    let shape = Shape::new(call.len.div_ceil(256).clamp(1, 1024) as u32, 256);
    let kernel = update((&queue.locks, &mut rows), &keys, &values);
    let result = queue.stream.launch(kernel, shape);
    queue.recover(result)
}

impl Queue {
    /// A kernel that has failed may have left locks held.
    fn recover(&mut self, result: Result<()>) -> Result<()> {
        if result.is_err() {
            // If this fails too the GPU is lost, and the first error says why.
            let _ = self.stream.zero(&mut self.locks.slice_mut());
        }
        result
    }
}

fn report(result: Result<()>, on_error: OnError) {
    if let Err(error) = result {
        let text = error.to_string();
        on_error(text.as_ptr(), text.len());
    }
}
