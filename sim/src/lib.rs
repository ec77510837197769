//! wavelock-sim
