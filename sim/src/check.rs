//! Runs one kernel over many seeds, each on a fresh GPU: the way to use the simulator in a test.

use std::ops::Range;

use crate::memory::{word, zeroed};
use crate::{CodeObject, Error, Gpu, Launch, Options, Output, Param, ParamKind, Report};

/// One argument of a [`Check`].
///
/// ```
/// use wavelock_sim::Arg;
///
/// let args = [Arg::Zeroed(4096), Arg::words(&[1, 2, 3]), Arg::U32(3)];
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arg {
    /// A 4-byte value.
    U32(u32),
    /// An 8-byte value.
    U64(u64),
    /// A value of any other size.
    Value(Vec<u8>),
    /// A pointer to this many zeroed bytes.
    Zeroed(u64),
    /// A pointer to a copy of these bytes.
    Buffer(Vec<u8>),
}

impl Arg {
    /// A pointer to a copy of `words`.
    pub fn words(words: &[u32]) -> Self {
        Self::Buffer(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    /// The length of the buffer that it points to, if it is a pointer.
    fn buffer_len(&self) -> Option<u64> {
        match self {
            Self::Zeroed(len) => Some(*len),
            Self::Buffer(bytes) => Some(bytes.len() as u64),
            _ => None,
        }
    }

    /// The bytes that the kernel receives.
    fn place(&self, gpu: &mut Gpu) -> Result<Vec<u8>, Error> {
        Ok(match self {
            Self::U32(value) => value.to_le_bytes().into(),
            Self::U64(value) => value.to_le_bytes().into(),
            Self::Value(bytes) => bytes.clone(),
            Self::Zeroed(len) => gpu.alloc(*len)?.to_le_bytes().into(),
            Self::Buffer(bytes) => {
                let address = gpu.alloc(bytes.len() as u64)?;
                gpu.write(address, bytes)?;
                address.to_le_bytes().into()
            }
        })
    }
}

/// A kernel, its shape and its arguments, to be run under many schedules.
///
/// ```no_run
/// use wavelock_sim::{Arg, Check, CodeObject};
///
/// let code = CodeObject::open("counter.hsaco")?;
/// let check = Check::new(&code, "count").grid(8).block(64).args([Arg::Zeroed(16)]);
/// for run in check.seeds(0..100) {
///     let run = run?;
///     run.assert_clean();
///     assert_eq!(run.words(0)[0], 8 * 64);
/// }
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    code: CodeObject,
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    args: Vec<Arg>,
    dynamic_lds: u32,
    options: Options,
}

/// One run of a [`Check`], with the buffers as the kernel left them. See there for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The seed that replays it.
    pub seed: u64,
    /// Its findings and counts.
    pub report: Report,
    /// What the kernel has printed with C's `printf`.
    pub output: Output,
    buffers: Vec<Vec<u8>>,
}

impl Check {
    /// A check of one thread, with no arguments yet.
    pub fn new(code: &CodeObject, kernel: &str) -> Self {
        Self {
            code: code.clone(),
            kernel: kernel.to_owned(),
            grid: [1; 3],
            block: [1; 3],
            args: Vec::new(),
            dynamic_lds: 0,
            options: Options::default(),
        }
    }

    /// Sets the number of workgroups.
    pub fn grid(self, grid: u32) -> Self {
        self.grid_3d([grid, 1, 1])
    }

    /// Sets the number of workgroups along x, y and z.
    pub fn grid_3d(self, grid: [u32; 3]) -> Self {
        Self { grid, ..self }
    }

    /// Sets the number of threads in a workgroup.
    pub fn block(self, block: u32) -> Self {
        self.block_3d([block, 1, 1])
    }

    /// Sets the number of threads in a workgroup along x, y and z.
    pub fn block_3d(self, block: [u32; 3]) -> Self {
        Self { block, ..self }
    }

    /// Sets the arguments, in the kernel's order.
    pub fn args(self, args: impl Into<Vec<Arg>>) -> Self {
        let args = args.into();
        Self { args, ..self }
    }

    /// Gives each workgroup this many bytes of LDS beyond what the kernel declares.
    pub fn dynamic_lds(self, dynamic_lds: u32) -> Self {
        Self {
            dynamic_lds,
            ..self
        }
    }

    /// Sets the options of every run, all but the seed.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Runs the kernel once for each seed, as the iterator is advanced.
    pub fn seeds(&self, seeds: Range<u64>) -> impl Iterator<Item = Result<Run, Error>> {
        seeds.map(|seed| self.run(seed))
    }

    /// Runs the kernel once, on a fresh GPU.
    pub fn run(&self, seed: u64) -> Result<Run, Error> {
        let mut gpu = Gpu::new(self.code.target()?);
        let launch = Launch::new(&gpu.load(&self.code)?, &self.kernel)?;
        let values = self.args.iter().map(|arg| arg.place(&mut gpu));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let packed = self.pack(&launch.kernel.params, &values);
        let packed = packed.map_err(|reason| launch.refuse(reason))?;
        let launch = launch.args(packed).dynamic_lds(self.dynamic_lds);
        let launch = launch.grid(self.grid).block(self.block);

        let report = gpu.run(&[launch], &self.options.clone().seed(seed))?;

        let mut buffers = vec![Vec::new(); values.len()];
        for ((arg, value), buffer) in self.args.iter().zip(&values).zip(&mut buffers) {
            if let (Some(len), Some(&address)) = (arg.buffer_len(), value.first_chunk()) {
                *buffer = zeroed(len as usize)?;
                gpu.read(u64::from_le_bytes(address), buffer)?;
            }
        }
        Ok(Run {
            seed,
            report,
            output: gpu.take_output(),
            buffers,
        })
    }

    /// Lays `values` out as the kernel expects them, or says how they differ from its parameters.
    fn pack(&self, params: &[Param], values: &[Vec<u8>]) -> Result<Vec<u8>, String> {
        let wanted = || params.iter().map(describe).collect::<Vec<_>>().join(", ");
        if values.len() != params.len() {
            let (count, given) = (params.len(), values.len());
            return Err(format!(
                "it takes {count} arguments ({}), not {given}",
                wanted()
            ));
        }
        let mut packed = Vec::new();
        for (index, (param, value)) in params.iter().zip(values).enumerate() {
            let is_pointer = self.args[index].buffer_len().is_some();
            if value.len() != param.size as usize
                || is_pointer != (param.kind == ParamKind::Pointer)
            {
                // The code object gives only the size of a number.
                let others = match (param.kind, param.size) {
                    (ParamKind::Pointer, _) => "",
                    (_, 4) => ", i32 or f32",
                    (_, 8) => ", i64 or f64",
                    _ => "",
                };
                return Err(format!(
                    "argument {index} must be {}{others}; it takes ({})",
                    describe(param),
                    wanted()
                ));
            }
            packed.resize(param.offset as usize, 0);
            packed.extend(value);
        }
        Ok(packed)
    }
}

fn describe(param: &Param) -> String {
    match (param.kind, param.size) {
        (ParamKind::Pointer, _) => "buf".to_owned(),
        (_, size @ (1 | 2 | 4 | 8)) => format!("u{}", 8 * size),
        (_, size) => format!("a {size}-byte value"),
    }
}

impl Run {
    /// Panics with the findings, if there are any.
    #[track_caller]
    pub fn assert_clean(&self) {
        let findings: Vec<_> = self
            .report
            .findings
            .iter()
            .map(ToString::to_string)
            .collect();
        assert!(findings.is_empty(), "{}", findings.join("\n"));
    }

    /// The buffer that argument `index` points to, counting all arguments from 0. It is empty if
    /// that argument is not a buffer.
    pub fn bytes(&self, index: usize) -> &[u8] {
        self.buffers.get(index).map_or(&[], Vec::as_slice)
    }

    /// The same [buffer](Self::bytes) as 32-bit words. A last partial word is padded with zeros.
    pub fn words(&self, index: usize) -> Vec<u32> {
        self.bytes(index)
            .chunks(4)
            .map(|bytes| word(bytes) as u32)
            .collect()
    }
}
