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

/// A selector and the instructions it stands for. `%.x` names a value local to the arm.
type Arm = (u32, String);

pub(crate) fn module() -> String {
    let fences = arms(&ANY[1..], |_, how, _| format!("fence {how}\nret void"));
    [
        PRELUDE.to_owned(),
        atomics(32, "float"),
        atomics(64, "double"),
        function("void @wavelock_fence(i32 %which)", fences),
        lds(),
    ]
    .concat()
}

fn atomics(bits: u32, float: &str) -> String {
    let int = format!("i{bits}");
    let align = format!("align {}", bits / 8);

    let loads = arms(&[Relaxed, Acquire, SeqCst], |_, how, _| {
        format!("%.old = load atomic {int}, ptr %at {how}, {align}\nret {int} %.old")
    });
    let stores = arms(&[Relaxed, Release, SeqCst], |_, how, _| {
        format!("store atomic {int} %new, ptr %at {how}, {align}\nret void")
    });
    let exchanges = arms(&ANY, |_, how, order| {
        let failure = spell(load_part(order));
        format!(
            "%.pair = cmpxchg ptr %at, {int} %expected, {int} %new {how} {failure}, {align}\n\
             %.old = extractvalue {{ {int}, i1 }} %.pair, 0\nret {int} %.old"
        )
    });
    let updates = OPS.iter().flat_map(|&(op, name)| {
        let arms = arms(&ANY, |level, how, _| {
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
    for (level, scope) in LEVELS {
        for &order in orders {
            let how = format!("{scope} {}", spell(order));
            arms.push((selector(level, order), body(level, &how, order)));
        }
    }
    arms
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

fn spell(order: Ordering) -> &'static str {
    match order {
        Relaxed => "monotonic",
        Acquire => "acquire",
        Release => "release",
        AcqRel => "acq_rel",
        _ => "seq_cst",
    }
}
