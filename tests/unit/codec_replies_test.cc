// The lines that the tracker writes, and what a client makes of them.
#include <set>

#include "common/base/text.h"
#include "schema/codec.h"
#include "tests/unit/checks.h"

namespace shmwarden {
namespace {

TEST(Replies, OfSuccessAreWrittenAsDocumented) {
  std::string out;
  BeginReply(out, "1");
  EndReply(out);
  BeginReply(out, "\"b\"").Field("gone", true);
  EndReply(out);
  EXPECT_EQ(out, "{\"id\":1,\"ok\":true}\n{\"id\":\"b\",\"ok\":true,\"gone\":true}\n");
}

TEST(Replies, OfFailureAreWrittenAsDocumented) {
  EXPECT_EQ(EncodeFailure("4", {kUnknownOp, "no"}),
            R"({"id":4,"ok":false,"error":{"code":"unknown-op","message":"no"}})"
            "\n");
}

TEST(Replies, CarryEachCodeUnderItsStableName) {
  const std::pair<Code, std::string_view> codes[]{{kBadJson, "bad-json"},
                                                  {kBadRequest, "bad-request"},
                                                  {kUnknownOp, "unknown-op"},
                                                  {kUnknownKind, "unknown-kind"},
                                                  {kUnknownRole, "unknown-role"},
                                                  {kUnknownLifetime, "unknown-lifetime"},
                                                  {kBadName, "bad-name"},
                                                  {kNotFound, "not-found"},
                                                  {kNoProcess, "no-process"},
                                                  {kAlreadyOwned, "already-owned"},
                                                  {kForbidden, "forbidden"},
                                                  {kLimit, "limit"},
                                                  {kStorage, "storage"},
                                                  {kCorrupt, "corrupt"},
                                                  {kTooNew, "too-new"}};
  for (const auto& [code, name] : codes) {
    EXPECT_EQ(code.name, name);
    EXPECT_TRUE(FailedWith(DecodeReply(EncodeFailure("1", {code, "why\n"})), code, "why\n"));
  }
}

TEST(Replies, WithACodeFromALaterReleaseAreStillFailures) {
  EXPECT_TRUE(FailedWith(DecodeReply(R"({"ok":false,"error":{"code":"new","message":"why"}})"),
                         SystemCode(EIO), "why"));
}

TEST(Replies, GiveTheVersionAndWhetherTheNameIsFree) {
  const std::string line = R"({"id":1,"ok":true,"version":"9.1.0","gone":true,"later":[]})";
  const Reply reply = Must(DecodeReply(line));
  EXPECT_EQ(reply.version, "9.1.0");
  EXPECT_TRUE(reply.gone);
  EXPECT_EQ(reply.line, line);
}

TEST(Replies, ThatCannotBeReadMeanNoTracker) {
  for (const char* line : {"", "garbage", "[]", "{\"id\":1}"}) {
    EXPECT_TRUE(FailedWith(DecodeReply(line), kUnavailable)) << line;
  }
}

template <typename... Ops>
std::set<std::string_view> NamesOf(const std::variant<Ops...>& /*any*/) {
  return {Ops::kName...};
}

TEST(Capabilities, NameEveryOp) {
  std::string out;
  JsonWriter json(out);
  WriteCapabilities(json);
  std::set<std::string_view> names = NamesOf(Change());
  names.merge(NamesOf(Query()));
  names.insert(op::Transfer::kName);
  for (const std::string_view name : names)
    EXPECT_NE(out.find(Concat('"', name, '"')), std::string::npos) << name;
  EXPECT_EQ(Split(out, ',').size(), names.size());
}

TEST(Versions, CompareByNumberAndNotByLetter) {
  EXPECT_TRUE(IsOlderVersion("0.9.0", "0.10.0"));
  EXPECT_TRUE(IsOlderVersion("0.99.99", "1.0.0"));
  EXPECT_FALSE(IsOlderVersion("0.10.0", "0.9.0"));
  EXPECT_FALSE(IsOlderVersion("1.2.3", "1.2.3"));
}

}  // namespace
}  // namespace shmwarden
