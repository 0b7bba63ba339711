// Any bytes can be carried into messages, JSON and terminals.
#include "common/base/text.h"

#include <gtest/gtest.h>

#include "schema/json_writer.h"

namespace shmwarden {
namespace {

std::string AsJson(std::string_view text) {
  std::string out;
  JsonWriter(out).Value(text);
  return out;
}

TEST(Text, IsUtf8OnlyIfWellFormed) {
  for (const char* text : {"", "a", "\xc3\xa9", "\xe2\x82\xac", "\xf4\x8f\xbf\xbf"}) {
    EXPECT_TRUE(IsUtf8(text)) << Printable(text);
  }
  for (const char* text : {"\x80", "\xc3", "\xc0\xaf", "\xe0\x80\xaf", "\xf0\x80\x80\xaf",
                           "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82x"}) {
    EXPECT_FALSE(IsUtf8(text)) << Printable(text);
  }
}

TEST(Text, IsNeverCutInsideACharacter) {
  EXPECT_EQ(Prefix("a\xe2\x82\xacz", 3), "a");
  EXPECT_EQ(Prefix("a\xe2\x82\xacz", 4), "a\xe2\x82\xac");
  EXPECT_EQ(Prefix("abc", 9), "abc");
}

TEST(Text, CannotControlATerminalOncePrintable) {
  EXPECT_EQ(Printable("a\n\t\x1b[2J\x7f\xff"), R"(a\n\t\x1b[2J\x7f\xff)");
  EXPECT_EQ(Printable("\xc2\x9b\xe2\x80\xae"), R"(\xc2\x9b\xe2\x80\xae)");
  EXPECT_EQ(Printable("caf\xc3\xa9"), "caf\xc3\xa9");
}

TEST(Text, IsShortenedInQuotes) {
  EXPECT_EQ(Quoted("a\n"), R"('a\n')");
  EXPECT_EQ(Quoted(std::string(999, 'x')), Concat('\'', std::string(200, 'x'), "...'"));
}

TEST(Text, IsEscapedInJson) {
  EXPECT_EQ(AsJson("\"\\\n\x7f\xc2\x9b"), R"("\"\\\u000a\u007f\u009b")");
  EXPECT_EQ(AsJson("\xc3\xa9\xff"), "\"\xc3\xa9\\ufffd\"");
}

TEST(Text, SplitsIntoEmptyPartsToo) {
  EXPECT_EQ(Split("/a//", '/'), (std::vector<std::string_view>{"", "a", "", ""}));
}

TEST(Numbers, AreParsedWholeAndInRange) {
  EXPECT_EQ(ParseNumber<uint8_t>("ff", 16), 255);
  for (const char* text : {"", "256", "1x", " 1", "-1"}) {
    EXPECT_FALSE(ParseNumber<uint8_t>(text)) << text;
  }
}

TEST(Numbers, OfBytesAreRoundedIntoTheRightUnit) {
  EXPECT_EQ(HumanBytes(1023), "1023 B");
  EXPECT_EQ(HumanBytes(1024), "1.0 KiB");
  EXPECT_EQ(HumanBytes((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(HumanBytes(3 << 19), "1.5 MiB");
  EXPECT_EQ(HumanBytes(UINT64_MAX), "16.0 EiB");
}

TEST(Base64, IsWrittenWithPadding) {
  EXPECT_EQ(EncodeBase64(""), "");
  EXPECT_EQ(EncodeBase64("f"), "Zg==");
  EXPECT_EQ(EncodeBase64("fo"), "Zm8=");
  EXPECT_EQ(EncodeBase64("foobar"), "Zm9vYmFy");
}

TEST(Base64, IsReadInBothAlphabetsPaddedOrNot) {
  EXPECT_EQ(DecodeBase64("+/8="), "\xfb\xff");
  EXPECT_EQ(DecodeBase64("-_8"), "\xfb\xff");
  for (const char* text : {"Z", "Zg=x", "Z g="}) EXPECT_FALSE(DecodeBase64(text)) << text;
}

}  // namespace
}  // namespace shmwarden
