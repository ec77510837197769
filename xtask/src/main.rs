//! Builds and tests wavelock.

fn main() {}
