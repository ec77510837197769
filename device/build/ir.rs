//! The LLVM IR behind the `extern` block of `src/arch/amdgpu.rs`.
//!
//! An instruction's scope and ordering are syntax, not operands. So each function takes a
//! selector and switches to one arm per spelling; inlining leaves only the arm that was asked for.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use crate::{
    lds::{self, Variable},
    ops::{Level, Op, load_part, selector},
};

const PRELUDE: &str = include_str!("prelude.ll");

const LEVELS: [(Level, &str); 5] = [
    (Level::Thread, r#"syncscope("singlethread")"#),
    (Level::Wave, r#"syncscope("wavefront")"#),
    (Level::Workgroup, r#"syncscope("workgroup")"#),
    (Level::Agent, r#"syncscope("agent")"#),
    (Level::System, ""),
];

const OPS: [(Op, &str); 11] = [
    (Op::Swap, "xchg"),
    (Op::Add, "add"),
    (Op::Sub, "sub"),
    (Op::And, "and"),
    (Op::Or, "or"),
    (Op::Xor, "xor"),
    (Op::Max, "umax"),
    (Op::Min, "umin"),
    (Op::SignedMax, "max"),
    (Op::SignedMin, "min"),
    (Op::FloatAdd, "fadd"),
];

const ANY: [Ordering; 5] = [Relaxed, Acquire, Release, AcqRel, SeqCst];

/// gfx9's `s_waitcnt vmcnt(0)`, with the other counters at their maximum.
const WAIT: &str = "call void @llvm.amdgcn.s.waitcnt(i32 u0x0F70)";

/// A selector and the instructions it stands for. `%.x` names a value local to the arm.
type Arm = (u32, String);

/// The module for the `processor` that `-Ctarget-cpu` names.
pub(crate) fn module(processor: &str) -> String {
    let is_gfx9 = processor.starts_with("gfx9");
    let fences = releasing_arms(is_gfx9, &ANY[1..], |_, how, order| match order {
        Relaxed => "ret void".into(),
        _ => format!("fence {how}\nret void"),
    });
    [
        PRELUDE.to_owned(),
        atomics(is_gfx9, 32, "float"),
        atomics(is_gfx9, 64, "double"),
        function("void @wavelock_fence(i32 %which)", fences),
        lds(),
        trap(processor),
    ]
    .concat()
}

fn atomics(is_gfx9: bool, bits: u32, float: &str) -> String {
    let int = format!("i{bits}");
    let align = format!("align {}", bits / 8);

    let loads = arms(&[Relaxed, Acquire, SeqCst], |level, how, order| {
        // It follows earlier accesses as a release does: see `releasing_arms`.
        let waits = is_gfx9 && (level, order) == (Level::Workgroup, SeqCst);
        let wait = if waits { WAIT } else { "" };
        format!("{wait}\n%.old = load atomic {int}, ptr %at {how}, {align}\nret {int} %.old")
    });
    let stores = releasing_arms(is_gfx9, &[Relaxed, Release, SeqCst], |level, _, order| {
        // A store has no acquire to be left with.
        let how = spell_both(level, if order == Acquire { Relaxed } else { order });
        format!("store atomic {int} %new, ptr %at {how}, {align}\nret void")
    });
    let exchanges = releasing_arms(is_gfx9, &ANY, |_, how, order| {
        let failure = spell(load_part(order));
        format!(
            "%.pair = cmpxchg ptr %at, {int} %expected, {int} %new {how} {failure}, {align}\n\
             %.old = extractvalue {{ {int}, i1 }} %.pair, 0\nret {int} %.old"
        )
    });
    let updates = OPS.iter().flat_map(|&(op, name)| {
        let arms = releasing_arms(is_gfx9, &ANY, |level, how, _| {
            if op == Op::FloatAdd {
                // No promise about the memory: native float atomics are lost on fine-grained pages.
                return format!(
                    "%.x = bitcast {int} %new to {float}\n\
                     %.y = atomicrmw fadd ptr %at, {float} %.x {how}, {align}\n\
                     %.old = bitcast {float} %.y to {int}\nret {int} %.old"
                );
            }
            // Below system scope the memory is the GPU's own, so no operation has to become a
            // compare-and-swap loop for the sake of PCIe.
            let promise = match level {
                Level::System => "",
                _ => ", !amdgpu.no.remote.memory !{}",
            };
            format!(
                "%.old = atomicrmw {name} ptr %at, {int} %new {how}, {align}{promise}\n\
                 ret {int} %.old"
            )
        });
        arms.into_iter()
            .map(move |(which, body)| (op.select(which), body))
    });

    let new = format!("ptr %at, {int} %new, i32 %which");
    [
        function(
            &format!("{int} @wavelock_load{bits}(ptr %at, i32 %which)"),
            loads,
        ),
        function(&format!("void @wavelock_store{bits}({new})"), stores),
        function(
            &format!("{int} @wavelock_update{bits}({new})"),
            updates.collect(),
        ),
        function(
            &format!("{int} @wavelock_exchange{bits}({int} %expected, {new})"),
            exchanges,
        ),
    ]
    .concat()
}

/// `llvm.trap` in a form that claims to return, for the same reason as `wavelock_end_wave`.
///
/// On some of gfx11 `s_trap 2` can do nothing (llvm-project#85854). There the wave goes on to do
/// the trap handler's job: it interrupts the driver with its queue's doorbell and the bit that
/// asks for an abort, and halts. It never comes back, so the registers that it uses need no saving.
fn trap(processor: &str) -> String {
    const ABORT_QUEUE: [&str; 8] = [
        "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)",
        "s_waitcnt lgkmcnt(0)",
        "s_and_b32 s0, s0, 0x3ff",
        "s_or_b32 m0, s0, 0x400",
        "s_nop 0",
        "s_sendmsg sendmsg(MSG_INTERRUPT)",
        "s_sethalt 5",
        "s_branch -2",
    ];
    let mut code = vec!["s_trap 2"];
    if processor.starts_with("gfx11") {
        code.extend(ABORT_QUEUE);
    }
    format!(
        "define hidden void @wavelock_trap() #0 {{\n\
         call void asm sideeffect \"{}\", \"~{{memory}}\"()\nret void\n}}\n",
        code.join("\\0A")
    )
}

fn lds() -> String {
    let (mut variables, mut arms) = (String::new(), Vec::new());
    for Variable { which, size, align } in lds::variables() {
        let name = format!("@wavelock.lds.{which}");
        variables +=
            &format!("{name} = internal addrspace(3) global [{size} x i8] poison, align {align}\n");
        arms.push((
            which,
            format!("ret ptr addrspacecast (ptr addrspace(3) {name} to ptr)"),
        ));
    }
    variables + &function("ptr @wavelock_lds(i32 %which)", arms)
}

/// An arm for each scope and each of `orders`. `body` is given the two spelled out.
fn arms(orders: &[Ordering], body: impl Fn(Level, &str, Ordering) -> String) -> Vec<Arm> {
    let mut arms = Vec::new();
    for (level, _) in LEVELS {
        for &order in orders {
            let how = spell_both(level, order);
            arms.push((selector(level, order), body(level, &how, order)));
        }
    }
    arms
}

/// [`arms`] for an instruction that can release.
///
/// On gfx9, LLVM leaves out two waits that a release needs:
///
/// - Beyond the workgroup, a release starts with `buffer_wbl2` and must wait for it. LLVM 22 drops
///   that wait when no other access is in flight (llvm-project#178316), so an unlock could be seen
///   before the data.
/// - Within the workgroup, it does not wait for global memory at all, since the waves share an L1.
///   But another wave may pass the release on at agent scope, and can wait only for its own
///   accesses, so happens-before would not be transitive.
///
/// There the release becomes a fence with a wait that LLVM has to keep, and `body` is given what
/// is left of the ordering. The instructions are otherwise the same.
fn releasing_arms(
    is_gfx9: bool,
    orders: &[Ordering],
    body: impl Fn(Level, &str, Ordering) -> String,
) -> Vec<Arm> {
    arms(orders, |level, how, order| {
        let waits = is_gfx9 && !matches!(level, Level::Thread | Level::Wave);
        let rest = match order {
            Release if waits => Relaxed,
            AcqRel | SeqCst if waits => Acquire,
            _ => return body(level, how, order),
        };
        let rest = body(level, &spell_both(level, rest), rest);
        format!("fence {}\n{WAIT}\n{rest}", spell_both(level, Release))
    })
}

fn function(signature: &str, arms: Vec<Arm>) -> String {
    let (mut cases, mut blocks) = (String::new(), String::new());
    for (which, body) in arms {
        cases += &format!("i32 {which}, label %arm{which}\n");
        blocks += &format!(
            "arm{which}:\n{}\n",
            body.replace("%.", &format!("%v{which}."))
        );
    }
    format!(
        "define hidden {signature} #0 {{\nswitch i32 %which, label %never [\n{cases}]\n\
         {blocks}never:\nunreachable\n}}\n"
    )
}

fn spell_both(level: Level, order: Ordering) -> String {
    format!("{} {}", LEVELS[level as usize].1, spell(order))
}

fn spell(order: Ordering) -> &'static str {
    match order {
        Relaxed => "monotonic",
        Acquire => "acquire",
        Release => "release",
        AcqRel => "acq_rel",
        _ => "seq_cst",
    }
}
