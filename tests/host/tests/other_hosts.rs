//! Kernels under a host that is not `wavelock-host`, and so gives them no mailbox.

use host_tests::code;
use wavelock_sim::{Arg, Check, CodeObject, FindingKind};

#[test]
fn a_panic_traps_even_where_a_bare_trap_is_ignored() {
    for target in ["gfx942", "gfx1100"] {
        let code = CodeObject::parse(code(target)).unwrap();
        let run = Check::new(&code, "panic_if").args([Arg::U32(1)]).run(0);
        let findings = run.unwrap().report.findings;
        let kinds: Vec<_> = findings.iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, [FindingKind::Trap], "{target}");
    }
}
