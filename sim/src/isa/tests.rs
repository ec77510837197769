//! How the instruction set treats bad code. `tests/conformance` checks what it computes.

use super::*;

const START: u64 = 0x1000;
const END: u32 = 0xbf81_0000;

fn decode(gfx: &str, words: &[u32]) -> Program {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Program::decode(&bytes, START, gfx.parse().unwrap(), 64).unwrap()
}

fn run_from(program: &Program, entry: u64) -> Effect {
    Wave::new(program, entry, 0, 1).run(
        program,
        &mut 100,
        &mut Access::default(),
        &mut Flow::default(),
    )
}

#[test]
fn matrix_and_image_instructions_are_refused_by_name() {
    for (gfx, words, name) in [
        (
            "gfx942",
            [0xd3c2_0000, 0x0402_0300],
            "`v_mfma_f32_4x4x1_16b_f32 ",
        ),
        (
            "gfx1100",
            [0xcc40_4000, 0x1c02_1100],
            "`v_wmma_f32_16x16x16_f16 ",
        ),
        ("gfx1030", [0xf000_0100, 0], "`image_load "),
    ] {
        let program = decode(gfx, &words);
        assert_eq!(run_from(&program, START), Effect::Unsupported);
        let refusal = program.refusal(START);
        assert!(
            refusal.starts_with(name) && refusal.contains("scope"),
            "{refusal}"
        );
    }
}

#[test]
fn code_that_crashes_llvm_spoils_nothing_behind_it() {
    let program = decode("gfx90a", &[0xd3e8_2886, 0xc070_0090, 0, END]);
    assert_eq!(run_from(&program, START), Effect::Unsupported);
    assert_eq!(run_from(&program, START + 12), Effect::End);
}

#[test]
fn a_comparison_from_llvm_15_is_read() {
    let program = decode("gfx1030", &[0xd4d2_0000, 0x0002_0702, END]);
    assert_eq!(program.text(START), "v_cmpx_eq_u32_e64 v2, v3");
    assert_eq!(run_from(&program, START), Effect::End);
}

#[test]
fn leaving_the_code_is_a_wild_jump() {
    let (nop, skip_16_words) = (0xbf80_0000, 0xbf82_0010);
    let program = decode("gfx942", &[skip_16_words, nop]);
    assert_eq!(run_from(&program, START), Effect::WildJump(START + 4 + 64));
    assert_eq!(run_from(&program, START + 4), Effect::WildJump(START + 8));
    assert_eq!(run_from(&program, START + 2), Effect::WildJump(START + 2));
}

#[test]
fn random_code_never_panics() {
    let is_refused = |inst: &&inst::Inst| matches!(inst, inst::Inst::Stop(Effect::Unsupported));
    let mut random = fastrand::Rng::with_seed(1);
    for (gfx, lanes) in [
        ("gfx90a", 64),
        ("gfx950", 64),
        ("gfx1030", 32),
        ("gfx1100", 64),
        ("gfx1201", 32),
    ] {
        // Clearing some bits makes more of the words valid.
        let word = |_| (random.u32(..) & (random.u32(..) | 0xffff_0000)).to_le_bytes();
        let bytes: Vec<u8> = (0..20_000).flat_map(word).collect();
        let program = Program::decode(&bytes, START, gfx.parse().unwrap(), lanes).unwrap();
        assert!(program.insts.iter().filter(is_refused).count() < program.insts.len() / 2);

        let mut wave = Wave::new(&program, START, 0, 0);
        let (mut access, mut flow) = (Access::default(), Flow::default());
        for index in 0..program.insts.len() {
            wave.pc = index;
            wave.set_mask(inst::EXEC, random.u64(..));
            wave.set_sgpr(random.usize(..usize::from(inst::EXEC)), random.u32(..));
            match wave.run(&program, &mut 1, &mut access, &mut flow) {
                Effect::Memory => {
                    wave.complete(&program, &access);
                    let usage = Some(Default::default());
                    let loaded = Loaded {
                        usage,
                        ..Loaded::default()
                    };
                    flow.receive(&wave, &program, loaded);
                }
                Effect::ScalarLoad { .. } => wave.complete_scalar_load(&program, &[0xff; 64]),
                Effect::Clock(_) => wave.complete_clock(&program, u64::MAX),
                _ => {}
            }
        }
    }
}
