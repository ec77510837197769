//! The LDS variables: one for each arena and size. A kernel is charged only for those it uses.

use crate::ops::{
    HEADER_LDS, KERNEL_LDS, LIBRARY_LDS, MAX_LDS_ALIGN, MAX_LDS_BYTES, SCAN_LDS, lds_selector,
    lds_size,
};

pub(crate) struct Variable {
    pub(crate) which: u32,
    pub(crate) size: usize,
    pub(crate) align: usize,
}

pub(crate) fn variables() -> impl Iterator<Item = Variable> {
    let sizes = (1..=MAX_LDS_BYTES).filter(|&size| size == lds_size(size));
    sizes.flat_map(|size| {
        [KERNEL_LDS, LIBRARY_LDS, HEADER_LDS, SCAN_LDS].map(|arena| Variable {
            which: lds_selector(arena, size),
            size,
            align: MAX_LDS_ALIGN.min(1 << size.trailing_zeros()),
        })
    })
}

pub(crate) fn ptx() -> String {
    let declare = |Variable { which, size, align }| {
        format!(".shared .align {align} .b8 wavelock_lds_{which}[{size}];\n")
    };
    let at_launch =
        format!(".extern .shared .align {MAX_LDS_ALIGN} .b8 wavelock_lds_at_launch[];\n");
    variables().map(declare).chain([at_launch]).collect()
}
