//! LLVM's AMDGPU memory model for global memory, in the default execution modes. It differs in one
//! point: on gfx9 a workgroup-scope release waits for global memory too, so that it is transitive.
//!
//! | access | instructions |
//! |---|---|
//! | release | `write_back`, `wait`, the access |
//! | acquire | the access, a wait for it, `invalidate` |
//! | fence | `write_back` if it releases, `wait`, `invalidate` if it acquires |

/// What a wave can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Counter {
    /// `vmcnt`, or `loadcnt` on gfx12.
    Loads,
    /// `vscnt`, or `storecnt` on gfx12. Before gfx10, `vmcnt` counts stores too.
    Stores,
    /// `lgkmcnt`, or `dscnt` on gfx12.
    Lds,
}

/// What one scope takes on one target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Row {
    /// The cache bits of a load, a store, and a read-modify-write.
    pub(crate) bits: [&'static str; 3],
    pub(crate) write_back: &'static [&'static str],
    pub(crate) wait: &'static [Counter],
    pub(crate) invalidate: &'static [&'static str],
}

pub(crate) struct Model {
    pub(crate) gfx: &'static str,
    workgroup: Row,
    agent: Row,
    system: Row,
    /// The float types whose addition is one instruction below system scope.
    pub(crate) native_float_add: &'static [&'static str],
}

pub(crate) const SCOPES: [&str; 5] = ["Thread", "Wave", "Workgroup", "Agent", "System"];

impl Model {
    pub(crate) fn row(&self, scope: &str) -> Row {
        match scope {
            "Workgroup" => self.workgroup,
            "Agent" => self.agent,
            "System" => self.system,
            _ => BARE,
        }
    }
}

const ALL: &[Counter] = &[Counter::Loads, Counter::Stores, Counter::Lds];

/// A wave's own accesses stay in order, so thread and wave scope take nothing.
const BARE: Row = row(["", "", ""], &[], &[], &[]);

const fn row(
    bits: [&'static str; 3],
    write_back: &'static [&'static str],
    wait: &'static [Counter],
    invalidate: &'static [&'static str],
) -> Row {
    Row {
        bits,
        write_back,
        wait,
        invalidate,
    }
}

#[rustfmt::skip]
pub(crate) const GFX90A: Model = Model {
    gfx: "gfx90a",
    workgroup: row(["",    "", ""], &[],              ALL, &[]),
    agent:     row(["glc", "", ""], &[],              ALL, &["buffer_wbinvl1_vol"]),
    system:    row(["glc", "", ""], &["buffer_wbl2"], ALL, &["buffer_invl2", "buffer_wbinvl1_vol"]),
    native_float_add: &[],
};

#[rustfmt::skip]
pub(crate) const GFX942: Model = Model {
    gfx: "gfx942",
    workgroup: row(["sc0",     "sc0",     ""],    &[],                      ALL, &[]),
    agent:     row(["sc1",     "sc1",     ""],    &["buffer_wbl2 sc1"],     ALL, &["buffer_inv sc1"]),
    system:    row(["sc0 sc1", "sc0 sc1", "sc1"], &["buffer_wbl2 sc0 sc1"], ALL, &["buffer_inv sc0 sc1"]),
    native_float_add: &["f32", "f64"],
};

pub(crate) const GFX950: Model = Model {
    gfx: "gfx950",
    ..GFX942
};

#[rustfmt::skip]
pub(crate) const GFX1030: Model = Model {
    gfx: "gfx1030",
    workgroup: row(["glc",     "", ""], &[], ALL, &["buffer_gl0_inv"]),
    agent:     row(["glc dlc", "", ""], &[], ALL, &["buffer_gl1_inv", "buffer_gl0_inv"]),
    system:    row(["glc dlc", "", ""], &[], ALL, &["buffer_gl1_inv", "buffer_gl0_inv"]),
    native_float_add: &[],
};

#[rustfmt::skip]
pub(crate) const GFX1100: Model = Model {
    gfx: "gfx1100",
    workgroup: row(["glc", "", ""], &[], ALL, &["buffer_gl0_inv"]),
    agent:     row(["glc", "", ""], &[], ALL, &["buffer_gl1_inv", "buffer_gl0_inv"]),
    system:    row(["glc", "", ""], &[], ALL, &["buffer_gl1_inv", "buffer_gl0_inv"]),
    native_float_add: &[],
};

#[rustfmt::skip]
pub(crate) const GFX1201: Model = Model {
    gfx: "gfx1201",
    workgroup: row(["scope:SCOPE_SE"; 3],  &[],                            ALL, &["global_inv scope:SCOPE_SE"]),
    agent:     row(["scope:SCOPE_DEV"; 3], &[],                            ALL, &["global_inv scope:SCOPE_DEV"]),
    system:    row(["scope:SCOPE_SYS"; 3], &["global_wb scope:SCOPE_SYS"], ALL, &["global_inv scope:SCOPE_SYS"]),
    native_float_add: &["f32"],
};
