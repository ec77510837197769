//! `#[derive(DeviceData)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Attribute, Error, ItemStruct, Member, Meta, Result, Token, ext::IdentExt, parse_quote,
    punctuated::Punctuated,
};

pub(crate) fn expand(mut item: ItemStruct) -> Result<TokenStream> {
    let name = &item.ident;
    if !item.attrs.iter().any(fixes_layout) {
        let message = "add `#[repr(C)]`: the host and the GPU must agree on the layout";
        return Err(Error::new(name.span(), message));
    }

    let fields: Vec<_> = item.fields.iter().map(|field| &field.ty).collect();
    let members: Vec<_> = item.fields.members().collect();
    let labels = members.iter().map(|member| match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    });
    let bounds = &mut item.generics.make_where_clause().predicates;
    bounds.push(parse_quote!(Self: Send + 'static));
    for field in &fields {
        bounds.push(parse_quote!(#field: ::wavelock::DeviceData));
    }
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::wavelock::DeviceData for #name #arguments #bounds {
            const SYSTEM_SCOPE: bool =
                true #(&& <#fields as ::wavelock::DeviceData>::SYSTEM_SCOPE)*;
            const NEEDS_RESIDENT_GRID: bool =
                false #(|| <#fields as ::wavelock::DeviceData>::NEEDS_RESIDENT_GRID)*;
            // Names count too, or two fields of one type could change places.
            const LAYOUT_FINGERPRINT: ::wavelock::launch::Fingerprint =
                ::wavelock::launch::Fingerprint::new("struct") #(
                    .name(#labels)
                    .number(::core::mem::offset_of!(Self, #members) as ::core::primitive::u64)
                    .part::<#fields>()
                )*;
        }
    })
}

fn fixes_layout(attribute: &Attribute) -> bool {
    let fixed = |hint: &Meta| hint.path().is_ident("C") || hint.path().is_ident("transparent");
    attribute.path().is_ident("repr")
        && attribute
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|hints| hints.iter().any(fixed))
}
