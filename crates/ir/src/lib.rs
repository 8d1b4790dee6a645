//! The SSA form that every pass and back end shares.
