//! CI builds and runs `examples/counter`, so a page that quotes it whole is checked too.

#[test]
fn getting_started_quotes_the_counter_example() {
    let page = include_str!("../../../docs/getting-started.md");
    let blocks = page.split("```rust\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|rest| rest.split("```").next().unwrap()));
    let files = [
        include_str!("../../../examples/counter/kernels/src/lib.rs"),
        include_str!("../../../examples/counter/build.rs"),
        include_str!("../../../examples/counter/src/main.rs"),
    ];
    assert_eq!(blocks, files);
}
