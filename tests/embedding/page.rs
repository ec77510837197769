//! The code in `docs/embedding.md`, which the tests use as it stands.

pub(crate) const TEXT: &str = include_str!("../../docs/embedding.md");

/// The block of code that contains `text`.
pub(crate) fn block_with(text: &str) -> &'static str {
    let mut blocks = TEXT.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(text));
    let block = block.unwrap_or_else(|| panic!("no code on the page has `{text}`"));
    block.split_once('\n').unwrap().1
}
