//! A real library, as Debian ships it.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::program;
use crate::verdict::{check, line_of};

static ROCPRIM: LazyLock<PathBuf> =
    LazyLock::new(|| program::build("rocprim", "rocprim", "--offload-arch=gfx90a"));

#[test]
fn its_scan_and_its_sort_are_clean() {
    for algorithm in ["scan", "sort"] {
        check("--seeds 2", &ROCPRIM, &[algorithm]).assert_clean();
    }
}

#[test]
fn two_collectives_that_share_storage_need_a_barrier() {
    check("--seeds 2", &ROCPRIM, &["shared_storage", "mended"]).assert_clean();
    let lines = ["first scan", "second scan"].map(|it| line_of("rocprim.hip", it));
    check("", &ROCPRIM, &["shared_storage"]).is(1, &["unsynchronised", &lines[0], &lines[1]]);
}
