//! A system with the litmus kernels on each GPU.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use wavelock_sim::{Finding, Job, Launch, Module, Options, Progress, Stream, System};

use crate::compile::code;

/// The byte at which the flag is, and that to which kernels copy the data.
pub(crate) const FLAG: u64 = 256;
pub(crate) const OUT: u64 = 512;

pub(crate) struct Rig {
    pub(crate) system: System,
    pub(crate) options: Options,
    /// The argument of every kernel. It starts as memory of GPU 0.
    pub(crate) buffer: u64,
    pub(crate) modules: Vec<Module>,
}

impl Rig {
    pub(crate) fn new(gpus: &[&'static str]) -> Self {
        let system = System::new();
        let load = |&gfx: &&'static str| {
            let gpu = system.add_gpu(gfx.parse().unwrap());
            system.load(gpu, &code((gfx, ""))).unwrap()
        };
        Self {
            modules: gpus.iter().map(load).collect(),
            buffer: system.alloc(0, 1024).unwrap(),
            options: Options::default(),
            system,
        }
    }

    /// Makes the buffer host memory, which is never freed.
    pub(crate) fn use_host_memory(&mut self) -> &'static [AtomicU32] {
        let words: &[_] = Vec::leak((0..256).map(|_| AtomicU32::new(0)).collect());
        // SAFETY: leaked memory is valid for ever.
        let mapped = unsafe {
            self.system
                .map_host(NonNull::from(words).cast(), size_of_val(words))
        };
        self.buffer = mapped.unwrap();
        words
    }

    /// So many streams of GPU 0.
    pub(crate) fn streams<const N: usize>(&self) -> [Stream; N] {
        [(); N].map(|()| self.system.stream(0))
    }

    pub(crate) fn kernel(&self, gpu: usize, kernel: &str) -> Launch {
        let launch = Launch::new(&self.modules[gpu], kernel).unwrap();
        launch.args(self.buffer.to_le_bytes())
    }

    pub(crate) fn queue(&self, stream: Stream, launch: Launch) -> Job {
        self.system.launch(stream, launch, &self.options).unwrap()
    }

    /// Queues one thread of a kernel on a stream of GPU 0.
    pub(crate) fn launch(&self, stream: Stream, kernel: &str) -> Job {
        self.queue(stream, self.kernel(0, kernel))
    }

    /// Queues a fill of one word of the buffer.
    pub(crate) fn set(&self, stream: Stream, offset: u64, value: u32) -> Job {
        let (to, pattern) = (self.buffer + offset, value.to_le_bytes());
        self.system.fill(stream, to, &pattern, 4).unwrap()
    }

    pub(crate) fn word(&self, offset: u64) -> u32 {
        let mut bytes = [0; 4];
        self.system.read(self.buffer + offset, &mut bytes).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// Polls until the job is no longer running.
    pub(crate) fn poll_on(&self, job: Job) -> Progress {
        let mut polls = std::iter::repeat_with(|| self.system.poll(job));
        polls.find(|&it| it != Progress::Running).unwrap()
    }

    pub(crate) fn findings(&self) -> Vec<(Job, Finding)> {
        let reports = self.system.take_reports().into_iter();
        let findings = reports.flat_map(|(job, report)| {
            let findings = report.unwrap().findings.into_iter();
            findings.map(move |finding| (job, finding))
        });
        findings.collect()
    }

    /// Waits for streams whose jobs must not fail, and returns what was found.
    #[track_caller]
    pub(crate) fn finish(&self, streams: &[Stream]) -> Vec<Finding> {
        for &stream in streams {
            let progress = self.system.wait(self.system.last(stream));
            assert_eq!(progress, Progress::Done, "{:#?}", self.findings());
        }
        self.findings().into_iter().map(|(_, it)| it).collect()
    }
}
