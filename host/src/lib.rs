//! wavelock-host
