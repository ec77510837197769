//! How many threads a launch has, and how they are grouped.

use std::fmt;

use crate::Backend;

/// The size of a launch: a grid of workgroups, each of the same number of threads.
///
/// A workgroup has at most 1,024 threads, and a launch at most 2<sup>32</sup> − 1.
///
/// ```
/// use wavelock_host::Shape;
///
/// assert_eq!(Shape::new(64, 256).threads(), 16_384);
/// assert_eq!(Shape::new_3d([4, 4, 1], [8, 8, 2]).workgroups(), 16);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    grid: [u32; 3],
    workgroup: [u32; 3],
}

impl Shape {
    /// A row of `workgroups` workgroups, with `threads` threads in each.
    pub const fn new(workgroups: u32, threads: u32) -> Self {
        Self::new_3d([workgroups, 1, 1], [threads, 1, 1])
    }

    /// The workgroups along x, y and z of the grid, and the threads along x, y and z of each.
    pub const fn new_3d(grid: [u32; 3], workgroup: [u32; 3]) -> Self {
        Self { grid, workgroup }
    }

    /// The workgroups along x, y and z.
    pub const fn grid(self) -> [u32; 3] {
        self.grid
    }

    /// The threads of one workgroup along x, y and z.
    pub const fn workgroup(self) -> [u32; 3] {
        self.workgroup
    }

    /// The number of workgroups.
    pub const fn workgroups(self) -> u64 {
        volume(self.grid)
    }

    /// The number of threads in one workgroup.
    pub const fn workgroup_size(self) -> u64 {
        volume(self.workgroup)
    }

    /// The number of threads in all.
    pub const fn threads(self) -> u64 {
        self.workgroups().saturating_mul(self.workgroup_size())
    }

    /// Says what is wrong, if anything, for a kernel that allows `max_threads` in a workgroup.
    pub(crate) fn check(self, max_threads: u32, backend: Backend) -> Result<(), String> {
        let ([x, y, z], [_, _, depth]) = (self.grid, self.workgroup);
        if self.threads() == 0 {
            Err("it has no threads; make every dimension at least 1".into())
        } else if self.workgroup_size() > max_threads.into() {
            Err(format!(
                "a workgroup may have at most {max_threads} threads; use more, smaller workgroups"
            ))
        } else if self.threads() > u32::MAX.into() {
            Err(format!(
                "a launch may have at most {} threads; use fewer, and a grid-stride loop",
                u32::MAX
            ))
        } else if x > i32::MAX as u32 {
            Err("HIP and CUDA allow 2147483647 workgroups along x; use fewer, larger ones".into())
        } else if backend == Backend::Cuda && (y.max(z) > 65_535 || depth > 64) {
            Err("CUDA allows 65535 workgroups along y and z, and 64 threads along z; use x".into())
        } else {
            Ok(())
        }
    }
}

const fn volume([x, y, z]: [u32; 3]) -> u64 {
    (x as u64 * y as u64).saturating_mul(z as u64)
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.grid, self.workgroup) {
            ([grid, 1, 1], [workgroup, 1, 1]) => write!(f, "{grid} x {workgroup}"),
            (grid, workgroup) => write!(f, "{grid:?} x {workgroup:?}"),
        }
    }
}

/// One thread of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ThreadId {
    /// Its workgroup's place in the grid, along x, y and z.
    pub workgroup: [u32; 3],
    /// Its place in that workgroup.
    pub thread: [u32; 3],
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.thread, self.workgroup) {
            ([thread, 0, 0], [workgroup, 0, 0]) => {
                write!(f, "thread {thread} of workgroup {workgroup}")
            }
            (thread, workgroup) => write!(f, "thread {thread:?} of workgroup {workgroup:?}"),
        }
    }
}
