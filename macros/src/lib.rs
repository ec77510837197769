//! The macros of `wavelock`, which re-exports and documents them.

mod data;
mod kernel;
mod symbol;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut name = None;
    let parser = syn::meta::parser(|meta| {
        if !meta.path.is_ident("name") {
            return Err(meta.error("expected `name = \"...\"`"));
        }
        name = Some(meta.value()?.parse()?);
        Ok(())
    });
    parse_macro_input!(arguments with parser);
    let expanded = kernel::expand(name, parse_macro_input!(item));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

#[allow(missing_docs)]
#[proc_macro_derive(DeviceData)]
pub fn device_data(item: TokenStream) -> TokenStream {
    let expanded = data::expand(parse_macro_input!(item));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}
