//! The macros of `wavelock`, which re-exports and documents them.

mod data;
mod generics;
mod kernel;
mod param;
mod signature;
mod symbol;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut options = kernel::Options::default();
    let parser = syn::meta::parser(|meta| options.parse(&meta));
    parse_macro_input!(arguments with parser);
    let expanded = kernel::expand(&options, parse_macro_input!(item));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

#[allow(missing_docs)]
#[proc_macro_derive(DeviceData, attributes(device_data))]
pub fn device_data(item: TokenStream) -> TokenStream {
    let expanded = data::expand(parse_macro_input!(item));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

#[allow(missing_docs)]
#[proc_macro_derive(Param)]
pub fn param(item: TokenStream) -> TokenStream {
    let expanded = param::expand(&parse_macro_input!(item));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}
