//! The global through which a module finds its mailbox and the rate of its clock.

use core::num::NonZeroU32;

use super::message::Mailbox;
use crate::{
    arch,
    atomic::{Atomic, Ordering::Relaxed},
};

/// What a loaded module knows of its host, which overwrites the global [`Link::SYMBOL`] with one
/// of these after loading the module and after each fault.
#[derive(Debug)]
#[repr(C)]
pub struct Link {
    mailbox: Atomic<u64>,
    /// The whole nanoseconds in a tick of the fixed-rate clock.
    tick_ns: Atomic<u32>,
    /// Why waves have ended early, as the bits in `raise.rs`.
    pub(super) ended: Atomic<u32>,
    /// Whether waiting waves should end.
    pub(super) stopping: Atomic<u32>,
    /// The rest of a tick, in units of 2⁻³² ns.
    tick_fraction: Atomic<u32>,
}

#[unsafe(export_name = "WAVELOCK_LINK")]
pub(super) static LINK: Link = Link::new(0, None);

// SAFETY: it is `repr(C)` and made of atomics; the address is a number until a GPU follows it.
unsafe impl crate::DeviceData for Link {
    const SYSTEM_SCOPE: bool = false;
}

impl Link {
    /// The name of the global in a module that was built on this crate.
    pub const SYMBOL: &str = "WAVELOCK_LINK";

    /// A link to the [`Mailbox`] at the device address `mailbox`. An AMD GPU's fixed-rate clock
    /// runs at `clock_khz`, which is taken to be the usual 100 MHz if not given.
    pub const fn new(mailbox: u64, clock_khz: Option<NonZeroU32>) -> Self {
        let khz = match clock_khz {
            Some(khz) => khz.get(),
            None => 100_000,
        };
        // Rounded down, so that no timeout is early.
        let tick = (1_000_000 << 32) / khz as u64;
        Self {
            mailbox: Atomic::new(mailbox),
            tick_ns: Atomic::new((tick >> 32) as u32),
            ended: Atomic::new(0),
            stopping: Atomic::new(0),
            tick_fraction: Atomic::new(tick as u32),
        }
    }

    #[inline(always)]
    pub(super) fn mailbox(&self) -> Option<&Mailbox> {
        // SAFETY: the host writes the address before any kernel starts, and keeps the mailbox
        // for as long as the module.
        unsafe { (*self.mailbox.as_ptr() as *const Mailbox).as_ref() }
    }

    #[inline(always)]
    fn nanos(&self, ticks: u64) -> u64 {
        let whole = u64::from(self.tick_ns.load(Relaxed));
        let fraction = u64::from(self.tick_fraction.load(Relaxed));
        let (high, low) = (ticks >> 32, ticks & u64::from(u32::MAX));
        ticks * whole + high * fraction + ((low * fraction) >> 32)
    }
}

/// The fixed-rate clock, in nanoseconds from an arbitrary start. It ticks every 10 to 40.
///
/// ```
/// let start = wavelock::clock_ns();
/// assert!(wavelock::clock_ns() >= start);
/// ```
#[inline(always)]
pub fn clock_ns() -> u64 {
    arch::clock_ns(|ticks| LINK.nanos(ticks))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_never_runs_fast_and_loses_under_a_nanosecond_a_second() {
        const HOUR_NS: u64 = 3_600_000_000_000;
        for khz in [19_200, 25_000, 27_000, 99_999, 100_000, 1_400_000] {
            let hour = Link::new(0, NonZeroU32::new(khz)).nanos(u64::from(khz) * 3_600_000);
            assert!(
                (HOUR_NS - 3_600..=HOUR_NS).contains(&hour),
                "{khz} kHz: {hour}"
            );
        }
    }

    #[test]
    fn a_link_fits_the_global_of_the_first_release() {
        assert_eq!(size_of::<Link>(), 24);
    }
}
