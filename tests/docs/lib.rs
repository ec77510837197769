//! Compiles the code in the README and the manual, and follows their links.

#![cfg(any(test, doctest))]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*

        #[cfg(test)]
        const COMPILED: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    building: "docs/building.md",
    checking: "docs/checking.md",
    collections: "docs/collections.md",
    debugging: "docs/debugging.md",
    embedding: "docs/embedding.md",
    host: "docs/host.md",
    memory_model: "docs/memory-model.md",
    performance: "docs/performance.md",
    porting: "docs/porting.md",
    primitives: "docs/primitives.md",
    simulator: "docs/simulator.md",
    simulator_isa: "docs/simulator-isa.md",
    testing: "docs/testing.md",
    why_locks_hang: "docs/why-locks-hang.md",
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    /// Its code is a whole project, which CI builds and runs as `examples/counter`.
    const QUOTED: &str = "docs/getting-started.md";

    fn root() -> &'static Path {
        Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
    }

    fn read(path: &str) -> String {
        fs::read_to_string(root().join(path)).unwrap()
    }

    /// The text between each `open` and the next `close`.
    fn between<'a>(text: &'a str, open: &str, close: &str) -> Vec<&'a str> {
        let rests = text.split(open).skip(1);
        rests
            .map(|rest| rest.split(close).next().unwrap())
            .collect()
    }

    #[test]
    fn getting_started_quotes_the_counter_example() {
        let files = ["kernels/src/lib.rs", "build.rs", "src/main.rs"];
        let files = files.map(|file| read(&format!("examples/counter/{file}")));
        assert_eq!(between(&read(QUOTED), "```rust\n", "```"), files);
    }

    #[test]
    fn every_page_is_checked_and_listed_in_the_readme() {
        for file in fs::read_dir(root().join("docs")).unwrap() {
            let page = format!("docs/{}", file.unwrap().file_name().display());
            if page.ends_with(".md") {
                assert!(
                    page == QUOTED || super::COMPILED.contains(&&*page),
                    "{page}"
                );
                assert!(read("README.md").contains(&format!("]({page})")), "{page}");
            }
        }
    }

    #[test]
    fn every_link_leads_to_a_file() {
        for page in super::COMPILED.iter().chain([&QUOTED]) {
            for link in between(&read(page), "](", ")") {
                let file = link.split('#').next().unwrap();
                let is_local = !file.is_empty() && !file.contains("://");
                assert!(
                    !is_local || root().join(page).with_file_name(file).exists(),
                    "{page}: {link}"
                );
            }
        }
    }
}
