#ifndef MLA_MLA_FORMAT_TD
#define MLA_MLA_FORMAT_TD

include "MLA/MLABase.td"

def MLA_FormatAttr : AttrDef<MLA_Dialect, "Format"> {
  let mnemonic = "format";
  let summary = "How a cache stores the channels of one token";
  let description = [{
    ```
    format  ::= segment (`,` segment)* (`,` `row` bytes)? (`,` `tail` bytes)? (`,` `scale` `per` share)?
    segment ::= channels `x` type (`at` byte)?
                (`by` type `per` channels (`in` `tail` | `in` `scale`)? (`at` byte)?)?
    share   ::= `tensor` | `head` | count `tokens`
    ```

    A segment holds `bf16`, `f16`, `f8E4M3FN`, `f8E4M3FNUZ`, `si8` or `f4E2M1FN`, even channels in the
    low nibble.
    It has a multiple of 32 channels, or of 8 if it is alone, unscaled and of whole bytes.

    With `by`, each block of a narrow segment has a scale of `f32`, `bf16`, `f16`, `f8E4M3FN` or
    `f8E8M0FNU`. A block is a power of two from 16 on, or the whole segment. The scales lie in the
    row, in the `scale` tensor of `mla.cache`, or in the token's *tail*. A page holds all its rows,
    and then all their tails.

    Without `at`, values and scales start where the last part in the same place ends. Without
    `row` or `tail`, those end with their last part. Each number must be aligned to its size.

    `scale per` multiplies whole rows by an entry of the `scale` tensor. The real value is the
    stored one times each scale that it has.

    ```mlir
    #mla.format<448 x f8E4M3FN by f8E8M0FNU per 64 in tail, 64 x bf16, tail 8>
    #mla.format<128 x si8, scale per 64 tokens>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Segment">:$segments, "int64_t":$row_bytes,
                        "int64_t":$tail_bytes, "Scaling":$scaling, "int64_t":$tokens);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// What a name stands for, in a row of `width` channels.
    static FormatAttr named(::mlir::MLIRContext *context, FormatName name, int64_t width);
    /// The name whose rows are most like these, by which a kernel is tuned.
    FormatName getKind() const;

    int64_t getWidth() const;
    /// The values and the block scales of all segments.
    ::llvm::SmallVector<Field> getFields() const;
    /// How many bytes a token has in a place.
    int64_t getBytes(Place place) const;
    /// The type of all values, if there is one segment and it has no block scales.
    ::mlir::Type getPlainType() const;
    /// Whether that type has 16 bits.
    bool isWide() const;
    /// The elements of a pool: the plain type if it fills the row with whole bytes, else `i8`.
    ::mlir::Type getPoolElement() const;
    /// The size of a pool's last axis.
    int64_t getPoolRow() const;
    /// The segment that has a channel, and that segment's first channel.
    std::pair<Segment, int64_t> findSegment(int64_t channel) const;
  }];
}

#endif
