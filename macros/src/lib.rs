//! wavelock-macros
