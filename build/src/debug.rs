//! The settings that help to debug device code, and that slow it down.

use std::env;

use crate::Error;
use crate::error::Result;

/// Turns them all on, whatever the build script says.
pub(crate) const VARIABLE: &str = "WAVELOCK_DEBUG";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Debugging {
    pub(crate) assertions: bool,
    pub(crate) overflow_checks: bool,
    /// `None` leaves them to the simulator's copy of embedded code.
    pub(crate) panic_messages: Option<bool>,
}

impl Debugging {
    pub(crate) fn or_environment(self) -> Result<Self> {
        let value = env::var_os(VARIABLE).unwrap_or_default();
        match value.to_str() {
            Some("" | "0") => Ok(self),
            Some("1") => Ok(Self {
                assertions: true,
                overflow_checks: true,
                panic_messages: Some(true),
            }),
            _ => Err(Error::Tool {
                action: format!("read {VARIABLE}"),
                output: format!("it is {value:?}; set it to 1 or 0"),
            }),
        }
    }

    /// They follow the usual flags, and so override them. `core` itself stays as it is, as it does
    /// in a debug build for the CPU.
    pub(crate) fn flags(self) -> impl Iterator<Item = String> {
        let flags = [
            (self.assertions, "-Cdebug-assertions=on"),
            (self.overflow_checks, "-Coverflow-checks=on"),
            (
                self.panic_messages == Some(true),
                "--cfg=wavelock_panic_messages",
            ),
        ];
        flags
            .into_iter()
            .filter(|&(on, _)| on)
            .map(|(_, flag)| flag.into())
    }
}
