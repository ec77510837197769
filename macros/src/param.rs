//! `#[derive(Param)]`: a struct of parameters, and the struct that the host passes for it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, Fields, GenericParam, ItemStruct, Lifetime, Result, parse_quote};

use crate::data::label;

pub(crate) fn expand(item: &ItemStruct) -> Result<TokenStream> {
    let ItemStruct {
        vis,
        ident: name,
        generics,
        fields,
        ..
    } = item;
    let mut lifetimes = generics.lifetimes();
    let (Some(lifetime), None) = (lifetimes.next(), lifetimes.next()) else {
        let message = "a struct of parameters has one lifetime; one without references derives \
                       `DeviceData` instead";
        return Err(Error::new(name.span(), message));
    };
    let lifetime = &lifetime.lifetime;
    if !matches!(fields, Fields::Named(_)) {
        return Err(Error::new_spanned(fields, "give the fields names"));
    }

    let launch = quote!(::wavelock::launch);
    let args = format_ident!("{name}Args");
    let summary = format!("What the host passes for a [`{name}`].");
    let members: Vec<_> = fields.members().collect();
    let labels = members.iter().map(label);
    let params = fields.iter().map(|field| {
        let ty = &field.ty;
        quote!(<#ty as #launch::Param>)
    });
    let params: Vec<_> = params.collect();
    let host_fields = fields.iter().zip(&params).map(|(field, param)| {
        let (vis, name) = (&field.vis, &field.ident);
        let docs = field.attrs.iter().filter(|it| it.path().is_ident("doc"));
        quote!(#(#docs)* #vis #name: #param::Host<#lifetime>)
    });
    let call: Lifetime = parse_quote!('__call);
    let during_call = generics.params.iter().map(|param| match param {
        GenericParam::Lifetime(_) => quote!(#call),
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => quote!(#ident),
    });
    let during_call = quote!(<#(#during_call),*>);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[doc = #summary]
        #[allow(dead_code, missing_docs)]
        #vis struct #args #generics #bounds {
            #(#host_fields,)*
        }

        #[automatically_derived]
        unsafe impl #parameters #launch::Param for #name #arguments #bounds {
            type Host<#call> = #args #during_call;
            type Local<#call> = #name #during_call;
            const KINDS: #launch::Kinds = #launch::Kinds::NONE #(.then(#params::KINDS))*;
            const PARAM_LAYOUT: #launch::ParamLayout =
                #launch::ParamLayout::EMPTY_STRUCT #(.field(#labels, #params::PARAM_LAYOUT))*;

            fn push<#call>(__host: Self::Host<#call>, __call: &mut #launch::Call<#call>) {
                #(#params::push(__host.#members, __call);)*
            }

            #[inline(always)]
            unsafe fn decode<#call>(__arguments: &mut #launch::Arguments<#call>) -> Self::Local<#call> {
                #name { #(#members: unsafe { #params::decode(__arguments) }),* }
            }
        }
    })
}
