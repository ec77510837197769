//! wavelock
