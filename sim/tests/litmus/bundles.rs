//! Code objects inside offload bundles and programs.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{NonNull, null_mut};

use ruzstd::encoding::CompressionLevel;
use wavelock_sim::{Bundle, Error};

use crate::compile::file;

const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

pub(crate) fn bytes(gfx: &'static str) -> Vec<u8> {
    fs::read(file((gfx, ""))).unwrap()
}

/// A bundle of `(target, code)`, behind the empty entry for the host.
pub(crate) fn plain(entries: &[(&str, &[u8])]) -> Vec<u8> {
    const TABLE_BYTES: usize = 512;
    let ids = entries
        .iter()
        .map(|&(target, code)| (format!("hipv4-amdgcn-amd-amdhsa--{target}"), code));
    let (mut table, mut body) = (b"__CLANG_OFFLOAD_BUNDLE__".to_vec(), Vec::<u8>::new());
    table.extend((entries.len() as u64 + 1).to_le_bytes());
    let host = ("host-x86_64-unknown-linux-gnu-".to_owned(), &[][..]);
    for (id, code) in [host].into_iter().chain(ids) {
        for number in [TABLE_BYTES + body.len(), code.len(), id.len()] {
            table.extend((number as u64).to_le_bytes());
        }
        table.extend(id.bytes());
        body.extend(code);
    }
    table.resize(TABLE_BYTES, 0);
    [table, body].concat()
}

pub(crate) fn compressed(plain: &[u8], version: u16, method: u16) -> Vec<u8> {
    let mut packed = Vec::new();
    if method == ZLIB {
        let mut encoder = flate2::read::ZlibEncoder::new(plain, Default::default());
        encoder.read_to_end(&mut packed).unwrap();
    } else {
        ruzstd::encoding::compress(plain, &mut packed, CompressionLevel::Fastest);
    }
    let size = |len: usize| (len as u64).to_le_bytes()[..if version == 3 { 8 } else { 4 }].to_vec();
    let total = match version {
        1 => Vec::new(),
        _ => size(16 + 2 * size(0).len() + packed.len()),
    };
    let (version, method) = (version.to_le_bytes(), method.to_le_bytes());
    let hash = &md5::compute(plain)[..8];
    [
        &b"CCOB"[..],
        &version,
        &method,
        &total,
        &size(plain.len()),
        hash,
        &packed,
    ]
    .concat()
}

/// A plain bundle, and the same in each compressed form.
fn every_form(plain: Vec<u8>) -> Vec<Vec<u8>> {
    let forms = (1..=3).flat_map(|version| [ZLIB, ZSTD].map(|it| compressed(&plain, version, it)));
    forms.chain([plain.clone()]).collect()
}

/// Links a file in which each of `parts` is in `section`, from a translation unit of its own.
pub(crate) fn program(name: &str, kind: &str, section: &str, parts: &[Vec<u8>]) -> PathBuf {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut cc = Command::new("cc");
    cc.args([kind, "-nostdlib", "-w", "-o"]).arg(&output);
    for (index, part) in parts.iter().enumerate() {
        let source = output.with_extension(format!("{index}.c"));
        let bytes = format!("{part:?}").replace(['[', ']'], "");
        let place = format!("__attribute__((used, aligned(4096), section({section:?})))");
        let text = format!("{place} static const unsigned char code[] = {{{bytes}}};");
        fs::write(&source, text).unwrap();
        cc.arg(source);
    }
    assert!(cc.output().unwrap().status.success(), "{cc:?}");
    output
}

fn targets(bundle: &Bundle) -> Vec<&str> {
    bundle.targets().collect()
}

/// Reads `bytes` from where the next byte cannot be read.
fn from_end_of_memory(bytes: &[u8]) -> Result<Bundle, Error> {
    const GUARD: usize = 1 << 16;
    let len = bytes.len().next_multiple_of(GUARD);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and the bytes go at the end of its readable part.
    unsafe {
        let map = libc::mmap(null_mut(), len + GUARD, libc::PROT_NONE, flags, -1, 0);
        assert_eq!(
            libc::mprotect(map, len, libc::PROT_READ | libc::PROT_WRITE),
            0
        );
        let start = map.cast::<u8>().add(len - bytes.len());
        start.copy_from(bytes.as_ptr(), bytes.len());
        let bundle = Bundle::from_ptr(NonNull::new(start).unwrap());
        libc::munmap(map, len + GUARD);
        bundle
    }
}

#[test]
fn every_form_of_bundle_is_read_with_or_without_its_length() {
    let both = plain(&[("gfx942", &bytes("gfx942")), ("gfx1100", &bytes("gfx1100"))]);
    for form in every_form(both) {
        for bundle in [Bundle::parse(&form), from_end_of_memory(&form)].map(Result::unwrap) {
            assert_eq!(targets(&bundle), ["gfx942", "gfx1100"]);
            for gfx in ["gfx942", "gfx1100"] {
                assert_eq!(bundle.code_for(gfx).unwrap().gfx(), gfx);
            }
        }
    }
}

#[test]
fn a_bundle_that_llvm_compressed_is_read() {
    let bundle = from_end_of_memory(include_bytes!("from-llvm-19.ccob")).unwrap();
    assert_eq!(targets(&bundle), ["gfx90a:xnack-", "gfx11-generic"]);
}

#[test]
fn a_bare_code_object_is_a_bundle_of_one() {
    let code = bytes("gfx942");
    for bundle in [Bundle::parse(&code), from_end_of_memory(&code)].map(Result::unwrap) {
        assert_eq!(targets(&bundle), ["gfx942"]);
        assert!(bundle.code_for("gfx942").unwrap().kernel("trap").is_ok());
    }
    assert!(matches!(from_end_of_memory(b"\0"), Err(Error::Foreign(_))));
}

#[test]
fn the_closest_target_is_chosen() {
    // Each entry holds code for a processor of its own, which shows which was taken.
    let entries = [
        ("gfx9-4-generic", &bytes("gfx1030")[..]),
        ("gfx942:xnack+", &bytes("gfx1100")),
        ("gfx942:sramecc+:xnack-", &bytes("gfx942")),
    ];
    let bundle = Bundle::parse(&plain(&entries)).unwrap();
    for (gpu, entry) in [
        ("GFX942", "gfx942"),
        ("gfx942:xnack-", "gfx942"),
        ("gfx942:sramecc+:xnack+", "gfx1100"),
        ("gfx942:sramecc-:xnack-", "gfx1030"),
        ("gfx950", "gfx1030"),
    ] {
        assert_eq!(bundle.code_for(gpu).unwrap().gfx(), entry, "{gpu}");
    }
    let error = bundle.code_for("gfx90a").unwrap_err().to_string();
    assert!(error.contains("gfx9-4-generic, gfx942:xnack+"), "{error}");
}

#[test]
fn each_translation_unit_of_a_program_is_found() {
    let units = every_form(plain(&[("gfx942", b"code")]));
    for kind in ["-r", "-shared", "-static"] {
        let file = program(&format!("units{kind}"), kind, ".hip_fatbin", &units);
        let bundles = Bundle::open_all(file).unwrap();
        assert_eq!(bundles.len(), units.len());
        assert!(bundles.iter().all(|it| targets(it) == ["gfx942"]));
    }
}

#[test]
fn code_that_a_program_holds_as_data_is_found_once() {
    let (first, second) = (bytes("gfx942"), bytes("gfx1100"));
    let parts = [
        wavelock_gfx::bundle(&first, &first),
        b"CCOB __CLANG_OFFLOAD_BUNDLE__ and other text".to_vec(),
        plain(&[("gfx1100", &second)]),
    ];
    let bundles = Bundle::open_all(program("data", "-r", ".rodata", &parts)).unwrap();
    assert_eq!(
        bundles.iter().map(targets).collect::<Vec<_>>(),
        [["gfx942"], ["gfx1100"]]
    );
}

#[test]
fn a_program_without_usable_code_says_why() {
    for (section, reason) in [
        (".rodata", "no GPU code"),
        (".llvm.offloading", "-fgpu-rdc"),
        (".hip_fatbin", "neither an offload bundle"),
    ] {
        let file = program("no-code", "-r", section, &[vec![1]]);
        let error = Bundle::open_all(file).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_bundle_that_is_cut_anywhere_is_damaged() {
    for form in every_form(plain(&[("gfx942", b"code")])) {
        for len in 0..form.len() {
            let result = Bundle::parse(&form[..len]);
            assert!(
                matches!(result, Err(Error::Damaged(_))),
                "{len}: {result:?}"
            );
        }
    }
}

#[test]
fn a_changed_byte_never_panics_nor_passes_decompression() {
    let forms = every_form(plain(&[("gfx942", b"code")]));
    let object = fs::read(program("mutated", "-r", ".hip_fatbin", &forms[5..])).unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    for original in forms.iter().chain([&object]) {
        for _ in 0..2000 {
            let mut bytes = original.clone();
            let at = random.usize(..bytes.len());
            bytes[at] ^= random.u8(1..);
            if let Ok(bundles) = Bundle::find_all(&bytes) {
                assert!(bundles[0].code_for("gfx942").is_err());
                assert!(!bytes.starts_with(b"CCOB") || targets(&bundles[0]) == ["gfx942"]);
            }
        }
    }
}
