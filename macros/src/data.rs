//! `#[derive(DeviceData)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{
    Data, DataEnum, DeriveInput, Error, Field, Fields, Ident, Member, Meta, Result, Token, Type,
    ext::IdentExt, parse_quote, punctuated::Punctuated,
};

/// The representations of an enum that are the same on every target.
const INTEGERS: [&str; 10] = [
    "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize",
];

pub(crate) fn expand(item: DeriveInput) -> Result<TokenStream> {
    let (name, mut generics) = (&item.ident, item.generics.clone());
    let bounds = &mut generics.make_where_clause().predicates;
    bounds.push(parse_quote!(Self: Send + 'static));
    let (items, checks) = match &item.data {
        Data::Struct(data) => {
            if representation(&item, &["C", "transparent"]).is_none() {
                let message = "add `#[repr(C)]`: the host and the GPU must agree on the layout";
                return Err(Error::new(name.span(), message));
            }
            let types = data.fields.iter().map(field_type);
            let types = types.collect::<Result<Vec<_>>>()?;
            for ty in &types {
                bounds.push(parse_quote!(#ty: ::wavelock::DeviceData));
            }
            (struct_items(&data.fields, &types), None)
        }
        Data::Enum(data) => (enum_items(&item, data)?, Some(has_zero(name, data))),
        Data::Union(_) => return Err(Error::new(name.span(), "a union cannot derive this")),
    };

    let mut if_copy = generics.clone();
    // Without `for`, a bound that is false for a type that is not generic would be an error.
    let bounds = &mut if_copy.make_where_clause().predicates;
    bounds.push(parse_quote!(for<'__any> Self: ::core::marker::Copy));
    let if_copy = &if_copy.where_clause;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #checks

        #[automatically_derived]
        unsafe impl #parameters ::wavelock::DeviceData for #name #arguments #bounds {
            #items
        }

        #[automatically_derived]
        unsafe impl #parameters ::wavelock::launch::Param for #name #arguments #if_copy {
            ::wavelock::__by_value!();
        }
    })
}

/// The `DeviceData` that has a field's layout: its own type, unless it is marked as `Pod`.
fn field_type(field: &Field) -> Result<Type> {
    let ty = &field.ty;
    let mut attributes = field.attrs.iter();
    let Some(attribute) = attributes.find(|each| each.path().is_ident("device_data")) else {
        return Ok(ty.clone());
    };
    match attribute.parse_args::<Ident>() {
        Ok(word) if word == "pod" => Ok(parse_quote!(::wavelock::Pod<#ty>)),
        _ => Err(Error::new_spanned(
            attribute,
            "expected `#[device_data(pod)]`",
        )),
    }
}

fn struct_items(fields: &Fields, types: &[Type]) -> TokenStream {
    let members: Vec<_> = fields.members().collect();
    let labels = members.iter().map(label);
    let data = quote!(::wavelock::DeviceData);
    quote! {
        const SYSTEM_SCOPE: bool = true #(&& <#types as #data>::SYSTEM_SCOPE)*;
        const NEEDS_RESIDENT_GRID: bool = false #(|| <#types as #data>::NEEDS_RESIDENT_GRID)*;
        const HAS_INVALID_BYTES: bool = false #(|| <#types as #data>::HAS_INVALID_BYTES)*;
        // Names count too, or two fields of one type could change places.
        const LAYOUT_FINGERPRINT: ::wavelock::launch::Fingerprint =
            ::wavelock::launch::Fingerprint::new("struct") #(
                .name(#labels)
                .number(::core::mem::offset_of!(Self, #members) as ::core::primitive::u64)
                .part::<#types>()
            )*;

        unsafe fn bytes_are_valid(__value: *const Self) -> bool {
            true #(&& unsafe {
                <#types as #data>::bytes_are_valid((&raw const (*__value).#members).cast())
            })*
        }
    }
}

/// A field's name, or its position.
pub(crate) fn label(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

fn enum_items(item: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let mut variants = data.variants.iter();
    if let Some(variant) = variants.find(|each| !matches!(each.fields, Fields::Unit)) {
        let message = "a variant with fields cannot be `DeviceData`: use a struct with a tag";
        return Err(Error::new_spanned(variant, message));
    }
    let Some(integer) = representation(item, &INTEGERS) else {
        let message = "add `#[repr(u8)]` or another integer type: the host and the GPU must agree \
                       on the layout";
        return Err(Error::new(item.ident.span(), message));
    };
    let (integer_name, integer) = (integer.to_string(), quote!(::core::primitive::#integer));
    let variants: Vec<_> = data.variants.iter().map(|each| &each.ident).collect();
    let labels = variants.iter().map(|name| name.unraw().to_string());
    Ok(quote! {
        const SYSTEM_SCOPE: bool = true;
        const HAS_INVALID_BYTES: bool = true;
        const LAYOUT_FINGERPRINT: ::wavelock::launch::Fingerprint =
            ::wavelock::launch::Fingerprint::new("enum").name(#integer_name)
                #(.name(#labels).number(Self::#variants as ::core::primitive::u64))*;

        unsafe fn bytes_are_valid(__value: *const Self) -> bool {
            let __value = unsafe { __value.cast::<#integer>().read_unaligned() };
            false #(|| __value == Self::#variants as #integer)*
        }
    })
}

/// A constant that refuses an enum of which zeros are no value.
fn has_zero(name: &Ident, data: &DataEnum) -> TokenStream {
    let variants = data.variants.iter().map(|each| &each.ident);
    quote_spanned! {name.span()=>
        const _: () = ::core::assert!(
            false #(|| #name::#variants as ::core::primitive::i128 == 0)*,
            "give one variant the value 0: new memory and LDS are zeroed"
        );
    }
}

/// The one of `wanted` that a `#[repr]` of `item` names.
fn representation(item: &DeriveInput, wanted: &[&str]) -> Option<Ident> {
    let reprs = item.attrs.iter().filter(|it| it.path().is_ident("repr"));
    let hints =
        reprs.flat_map(|it| it.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated));
    let mut names = hints
        .flatten()
        .flat_map(|hint| hint.path().get_ident().cloned());
    names.find(|name| wanted.iter().any(|wanted| name == wanted))
}
