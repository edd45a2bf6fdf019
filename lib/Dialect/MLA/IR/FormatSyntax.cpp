// The text of `#mla.format`.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
class FormatParser {
public:
  explicit FormatParser(AsmParser &parser) : parser(parser) {}

  Attribute parse() {
    SMLoc start = parser.getCurrentLocation();
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                       [&] { return parseItem(); }))
      return {};
    return parser.getChecked<FormatAttr>(start, parser.getContext(), ArrayRef(segments),
                                         rowBytes ? rowBytes : findEnd(segments, Place::row),
                                         tailBytes ? tailBytes : findEnd(segments, Place::tail),
                                         scaling, tokens);
  }

private:
  bool takes(StringRef keyword) { return succeeded(parser.parseOptionalKeyword(keyword)); }
  InFlightDiagnostic refuse() { return parser.emitError(parser.getCurrentLocation()); }

  ParseResult parseNumber(int64_t &number, int64_t least = 1) {
    if (parser.parseInteger(number))
      return failure();
    if (number < least || number > kMaxFormatNumber)
      return refuse() << "a number of a format is " << number << ", but must be " << least << " to "
                      << kMaxFormatNumber;
    return success();
  }

  ParseResult parseNumberType(Type &type) {
    if (parser.parseType(type))
      return failure();
    if (!type.isIntOrFloat())
      return refuse() << "a format holds " << type << ", which is no type of number";
    return success();
  }

  ParseResult parseOffset(Field &field) {
    field.offset = findEnd(segments, field.place);
    return takes("at") ? parseNumber(field.offset, 0) : ParseResult(success());
  }

  ParseResult parseSegment() {
    Field values, scales;
    if (segments.size() == kMaxSegments)
      return refuse() << "a format has at most " << kMaxSegments << " segments";
    if (parseNumber(values.count) || parser.parseKeyword("x") || parseNumberType(values.type) ||
        parseOffset(values))
      return failure();
    segments.push_back({values, {}});
    if (!takes("by"))
      return success();
    int64_t block = 0;
    if (parseNumberType(scales.type) || parser.parseKeyword("per") || parseNumber(block))
      return failure();
    if (values.count % block)
      return refuse() << "blocks of " << block << " do not divide a segment of " << values.count
                      << " channels";
    scales.count = values.count / block;
    if (takes("in")) {
      scales.place = takes("tail") ? Place::tail : Place::scale;
      if (scales.place == Place::scale && parser.parseKeyword("scale", " or 'tail'"))
        return failure();
    }
    if (parseOffset(scales))
      return failure();
    segments.back().scales = scales;
    return success();
  }

  ParseResult parseScaling() {
    if (parser.parseKeyword("per"))
      return failure();
    scaling = takes("tensor") ? Scaling::tensor : takes("head") ? Scaling::head : Scaling::tokens;
    return failure(scaling == Scaling::tokens &&
                   (parseNumber(tokens) || parser.parseKeyword("tokens")));
  }

  ParseResult parseItem() {
    if (!rowBytes && takes("row"))
      return parseNumber(rowBytes);
    if (!tailBytes && takes("tail"))
      return parseNumber(tailBytes);
    return scaling == Scaling::none && takes("scale") ? parseScaling() : parseSegment();
  }

  AsmParser &parser;
  SmallVector<Segment> segments;
  int64_t rowBytes = 0, tailBytes = 0, tokens = 0;
  Scaling scaling = Scaling::none;
};
} // namespace

Attribute FormatAttr::parse(AsmParser &parser, Type) { return FormatParser(parser).parse(); }

void FormatAttr::print(AsmPrinter &printer) const {
  SmallVector<Segment> before;
  auto printOffset = [&](const Field &field) {
    if (field.offset != findEnd(before, field.place))
      printer << " at " << field.offset;
  };
  printer << "<";
  llvm::interleaveComma(getSegments(), printer, [&](const Segment &segment) {
    printer << segment.values.count << " x " << segment.values.type;
    printOffset(segment.values);
    before.push_back({segment.values, {}});
    if (!segment.scales.type)
      return;
    printer << " by " << segment.scales.type << " per " << segment.getBlock();
    if (segment.scales.place != Place::row)
      printer << (segment.scales.place == Place::tail ? " in tail" : " in scale");
    printOffset(segment.scales);
    before.back() = segment;
  });
  if (getRowBytes() != findEnd(before, Place::row))
    printer << ", row " << getRowBytes();
  if (getTailBytes() != findEnd(before, Place::tail))
    printer << ", tail " << getTailBytes();
  if (getScaling() == Scaling::tokens)
    printer << ", scale per " << getTokens() << " tokens";
  else if (getScaling() != Scaling::none)
    printer << ", scale per " << (getScaling() == Scaling::head ? "head" : "tensor");
  printer << ">";
}
