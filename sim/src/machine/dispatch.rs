//! What the runtime and the command processor do for a launch: the kernel arguments, the dispatch
//! packet, and each wave's first registers.

use std::sync::Arc;
use std::time::Duration;

use super::findings::{Findings, Stop};
use crate::atomics::{Instruction, Mark};
use crate::code_object::UserSgpr;
use crate::event::{Atomicity, Origin};
use crate::hash::AddressMap;
use crate::isa::{LDS_APERTURE, Program, SCRATCH_APERTURE, SCRATCH_DESCRIPTOR, Wave};
use crate::memory::{LINE, Memory, word};
use crate::runtime::{PrintBuffer, Service};
use crate::target::Spec;
use crate::{Counts, Error, Launch, Options, Output, Site};

/// The dispatch packet, the queue and the kernel arguments share one read-only allocation.
const QUEUE_AT: u64 = 256;
const KERNARG_AT: u64 = 512;
/// Where code objects of version 4 look for the apertures, within an `amd_queue_t`.
const QUEUE_APERTURES_AT: u64 = QUEUE_AT + 64;
/// A kernel whose arguments are preloaded starts this far in, past the code that would load them.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

pub(super) struct Dispatch {
    pub(super) launch: Launch,
    pub(super) options: Options,
    pub(super) gpu: usize,
    pub(super) program: Arc<Program>,
    /// The address of the dispatch packet, which starts the allocation.
    packet: u64,
    /// The address of the word that `grid.sync()` counts in, if the launch is cooperative.
    pub(super) grid_counter: Option<u64>,
    pub(super) print_buffer: Option<PrintBuffer>,
    /// Whether each workgroup runs on a single CU.
    pub(super) one_cu: bool,
    /// How many workgroups have started.
    pub(super) started: u32,
    /// The scratch memory of each lane.
    pub(super) scratch_bytes: u32,
    pub(super) spec: &'static Spec,
    /// How many workgroups have yet to end.
    pub(super) unfinished: u64,
    /// The machine's time at work when this began.
    pub(super) began: Duration,
    /// The instruction count when an access was first seen to be out of bounds.
    pub(super) faulted_at: Option<u64>,
    /// The same, when it was first seen to be cancelled.
    pub(super) cancelled_at: Option<u64>,
    pub(super) stop: Option<Stop>,
    pub(super) findings: Findings,
    pub(super) counts: Counts,
    user_sgprs: Vec<u32>,
    /// By the address of each instruction so far, plus one where it reaches LDS.
    atomicities: AddressMap<Atomicity>,
}

impl Dispatch {
    pub(super) fn new(
        launch: Launch,
        options: Options,
        id: u64,
        spec: &'static Spec,
        memory: &mut Memory,
    ) -> Result<Self, Error> {
        let (kernel, gpu) = (&launch.kernel, launch.module.gpu);
        let (descriptor, scratch_bytes) = (&kernel.descriptor, launch.scratch_bytes(&options));
        let program = launch
            .module
            .code()
            .program(launch.module.base, kernel.wave_size)?;

        // Compilers widen loads of arguments past the last one.
        let kernarg_bytes = (kernel.kernarg_bytes as usize + LINE).next_multiple_of(LINE);
        let packet = memory.alloc(gpu, KERNARG_AT + kernarg_bytes as u64, u64::MAX)?;
        let grid_counter = launch.cooperative.then(|| memory.alloc(gpu, 8, 0));
        let grid_counter = grid_counter
            .transpose()
            .inspect_err(|_| _ = memory.free(packet))?;
        let kernarg = kernarg(&launch, spec, packet, kernarg_bytes);
        memory.write(packet, &dispatch_packet(&launch, packet, scratch_bytes));
        memory.write(packet + QUEUE_APERTURES_AT, &apertures());
        memory.write(packet + KERNARG_AT, &kernarg);

        let halves = |value: u64| vec![value as u32, (value >> 32) as u32];
        let asked = descriptor.user_sgprs().flat_map(|sgpr| match sgpr {
            UserSgpr::ScratchResource => SCRATCH_DESCRIPTOR.to_vec(),
            UserSgpr::DispatchPacket => halves(packet),
            UserSgpr::Queue => halves(packet + QUEUE_AT),
            UserSgpr::Kernarg => halves(packet + KERNARG_AT),
            UserSgpr::DispatchId => halves(id),
            UserSgpr::FlatScratch => halves(0),
            UserSgpr::ScratchSize => vec![scratch_bytes],
        });
        let preload = descriptor.preloaded_words();
        let preloaded = kernarg.chunks(4).skip(preload.start).take(preload.len());
        let user_sgprs = asked.chain(preloaded.map(|bytes| word(bytes) as u32));
        let spans_cus = if spec.paired_cus {
            descriptor.wgp_mode()
        } else {
            descriptor.tg_split()
        };
        let user_sgprs = user_sgprs.take(descriptor.first_system_sgpr()).collect();
        Ok(Self {
            unfinished: launch.workgroups(),
            launch,
            options,
            gpu,
            program,
            packet,
            grid_counter,
            print_buffer: None,
            one_cu: !spans_cus,
            started: 0,
            scratch_bytes,
            spec,
            atomicities: AddressMap::default(),
            user_sgprs,
            began: Duration::ZERO,
            faulted_at: None,
            cancelled_at: None,
            stop: None,
            findings: Findings::default(),
            counts: Counts::default(),
        })
    }

    /// Prints what its waves have buffered, and frees what only they needed.
    pub(super) fn release(&mut self, memory: &mut Memory, output: &mut Output) {
        if let Some(buffer) = self.print_buffer.take() {
            buffer.print(output);
        }
        for address in [self.packet].into_iter().chain(self.grid_counter) {
            // It is gone already if the host has freed it by mistake.
            _ = memory.free(address);
        }
        self.atomicities = AddressMap::default();
    }

    /// How many workgroups have yet to start.
    pub(super) fn waiting(&self) -> u64 {
        self.launch.workgroups() - u64::from(self.started)
    }

    /// The first instruction of the next workgroup.
    pub(super) fn entry(&self, dispatch: u32) -> Origin {
        Origin {
            dispatch,
            workgroup: self.started,
            wave: 0,
            pc: self.launch.module.base + self.launch.kernel.descriptor.entry,
            lanes: self.lanes(0),
        }
    }

    /// The lanes of a workgroup's wave that have a thread.
    pub(super) fn lanes(&self, wave: u32) -> u64 {
        let size = self.launch.kernel.wave_size;
        let threads = (self.launch.threads_per_workgroup() - wave * size).min(size);
        u64::MAX >> (64 - threads)
    }

    /// The registers with which a wave starts.
    pub(super) fn wave(&self, workgroup: u32, index: u32) -> Wave {
        let Launch {
            kernel,
            module,
            grid,
            block,
            ..
        } = &self.launch;
        let descriptor = &kernel.descriptor;
        let skip = if descriptor.preloaded_words().is_empty() {
            0
        } else {
            PRELOAD_PROLOGUE_BYTES
        };
        let entry = module.base + descriptor.entry + skip;
        let lanes = self.lanes(index);
        let mut wave = Wave::new(&self.program, entry, kernel.vgprs as usize, lanes);

        let id = coordinates(workgroup, *grid);
        let ids = (0..3)
            .filter(|&axis| descriptor.wants_workgroup_id(axis))
            .map(|axis| id[axis]);
        let info = u32::from(index == 0) << 31
            | index << 20
            | index << 6
            | self.launch.waves_per_workgroup();
        let system_sgprs = ids.chain(descriptor.wants_workgroup_info().then_some(info));
        let user_sgprs = self.user_sgprs.iter().copied().enumerate();
        for (sgpr, value) in user_sgprs.chain((descriptor.first_system_sgpr()..).zip(system_sgprs))
        {
            wave.set_sgpr(sgpr, value);
        }
        if self.spec.ids_in_ttmp {
            wave.set_ttmp(9, id[0]);
            wave.set_ttmp(7, id[1] & 0xffff | id[2] << 16);
            wave.set_ttmp(8, index << 25);
        }

        for lane in 0..lanes.count_ones() {
            let id = coordinates(index * kernel.wave_size + lane, *block);
            let id = &id[..descriptor.thread_id_axes()];
            if self.spec.packed_thread_ids {
                wave.set_vgpr(
                    0,
                    lane as usize,
                    id.iter().rfold(0, |packed, id| packed << 10 | id),
                );
            } else {
                id.iter()
                    .enumerate()
                    .for_each(|(vgpr, &id)| wave.set_vgpr(vgpr, lane as usize, id));
            }
        }
        wave
    }

    pub(super) fn atomicity(&mut self, instruction: Instruction) -> Atomicity {
        let key = instruction.pc + u64::from(instruction.in_lds);
        if let Some(&known) = self.atomicities.get(&key) {
            return known;
        }
        let mark = self.mark(instruction.pc);
        let atomicity = instruction.atomicity(mark, &self.program, self.spec, self.one_cu);
        self.atomicities.insert(key, atomicity);
        atomicity
    }

    pub(super) fn mark(&self, pc: u64) -> Mark {
        let module = &self.launch.module;
        module.code().mark(&self.program, module.base, pc)
    }

    pub(super) fn site(&self, origin: Origin) -> Site {
        let pc = origin.pc.wrapping_sub(self.launch.module.base);
        Site {
            kernel: self.launch.kernel.name.clone(),
            workgroup: coordinates(origin.workgroup, self.launch.grid),
            wave: origin.wave,
            lanes: origin.lanes,
            pc,
            frames: self.launch.module.code().lines().frames(pc),
            instruction: self.program.text(origin.pc).to_owned(),
        }
    }
}

fn coordinates(index: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    if index < x {
        [index, 0, 0]
    } else {
        [index % x, index / x % y, index / x / y]
    }
}

fn dimensions(launch: &Launch) -> u64 {
    let used = |&axis: &usize| launch.grid[axis] > 1 || launch.block[axis] > 1;
    (0..3).rfind(used).map_or(1, |axis| axis as u64 + 1)
}

/// An `hsa_kernel_dispatch_packet_t`.
fn dispatch_packet(launch: &Launch, packet: u64, scratch_bytes: u32) -> Vec<u8> {
    const KERNEL_DISPATCH: u16 = 2;
    let Launch {
        kernel,
        grid,
        block,
        ..
    } = launch;
    let [x, y, z] = block.map(|threads| threads as u16);
    let header = [KERNEL_DISPATCH, dimensions(launch) as u16, x, y, z, 0];
    let [x, y, z] = [0, 1, 2].map(|axis| grid[axis] * block[axis]);
    let sizes = [x, y, z, scratch_bytes, launch.lds_bytes()];
    let pointers = [
        launch.module.base + kernel.descriptor.at,
        packet + KERNARG_AT,
    ];
    let bytes = header.into_iter().flat_map(u16::to_le_bytes);
    let bytes = bytes.chain(sizes.into_iter().flat_map(u32::to_le_bytes));
    bytes
        .chain(pointers.into_iter().flat_map(u64::to_le_bytes))
        .collect()
}

fn apertures() -> Vec<u8> {
    let high_words = [LDS_APERTURE, SCRATCH_APERTURE].map(|base| (base >> 32) as u32);
    high_words.map(u32::to_le_bytes).concat()
}

/// The explicit arguments, followed by the hidden ones.
fn kernarg(launch: &Launch, spec: &Spec, packet: u64, len: usize) -> Vec<u8> {
    let mut bytes = launch.args.clone();
    bytes.resize(len, 0);
    for param in &launch.kernel.hidden {
        let value = match param.kind.trim_start_matches("hidden_") {
            "block_count_x" => launch.grid[0].into(),
            "block_count_y" => launch.grid[1].into(),
            "block_count_z" => launch.grid[2].into(),
            "group_size_x" => launch.block[0].into(),
            "group_size_y" => launch.block[1].into(),
            "group_size_z" => launch.block[2].into(),
            "grid_dims" => dimensions(launch),
            "dynamic_lds_size" => launch.dynamic_lds.into(),
            "shared_base" => LDS_APERTURE >> 32,
            "private_base" => SCRATCH_APERTURE >> 32,
            "queue_ptr" => packet + QUEUE_AT,
            "hostcall_buffer" => Service::Hostcall.address(),
            "printf_buffer" => Service::PrintBuffer.address(),
            "heap_v1" => Service::Heap.address(),
            "default_queue" | "completion_action" => Service::Enqueue.address(),
            "multigrid_sync_arg" if launch.cooperative && !spec.grid_barrier => {
                Service::Grid.address()
            }
            "multigrid_sync_arg" => launch.cooperative.into(),
            "none" | "global_offset_x" | "global_offset_y" | "global_offset_z" => 0,
            "remainder_x" | "remainder_y" | "remainder_z" => 0,
            _ => Service::Unknown.address(),
        };
        let place = &mut bytes[param.offset as usize..][..param.size as usize];
        place
            .iter_mut()
            .zip(u64::to_le_bytes(value))
            .for_each(|(place, byte)| *place = byte);
    }
    bytes
}
