//! wavelock-build
