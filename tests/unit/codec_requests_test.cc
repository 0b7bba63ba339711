// Which request lines are accepted, and how the rest are refused.
#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "libclient/objects/validate.h"
#include "schema/bounds.h"
#include "schema/codec.h"
#include "tests/unit/checks.h"
#include "tests/unit/scratch.h"

namespace shmwarden {
namespace {

Result<Request> Decode(std::string_view line) {
  Request request;
  SHMWARDEN_TRY(DecodeRequest(line, request));
  return request;
}

Result<Request> Register(std::string_view fields) {
  return Decode(Concat(R"({"id":1,"op":"register",)", fields, '}'));
}

std::string IdToAnswer(std::string_view bad_line) {
  Request request{.id = "stale"};
  EXPECT_FALSE(DecodeRequest(bad_line, request).ok());
  return request.id;
}

template <typename Op>
Op As(const Result<Request>& request) {
  return std::get<Op>(std::get<Change>(Must(request).body));
}

const Request kFrames{.body = op::Register{{Kind::kShm, "/frames"}}, .id = "1"};
const Request kList{op::ListResources{}};

TEST(GoodRequest, IsReadAsDocumented) {
  EXPECT_EQ(Must(Register(R"("kind":"shm","name":"/frames","role":"creator")")), kFrames);
  EXPECT_EQ(As<op::Attach>(Register(R"("kind":"shm","name":"/a","role":"attacher")")).object.name,
            "/a");
}

TEST(GoodRequest, MayEndInCrLf) {
  EXPECT_EQ(Must(Decode("{\"op\":\"list\"}\r\n")), kList);
  EXPECT_EQ(Must(Decode("{\"op\":\"list\"}\r")), kList);
}

TEST(GoodRequest, MayHaveItsKeysInAnyOrder) {
  EXPECT_EQ(Must(Decode(R"({"name":"/frames","kind":"shm","op":"register","id":1})")), kFrames);
}

TEST(GoodRequest, MayHaveUnknownKeysAndNulls) {
  EXPECT_EQ(Must(Register(R"("kind":"shm","name":"/frames","x":[{"op":1}],"role":null)")), kFrames);
}

TEST(GoodRequest, MayHaveAStringIdOrNone) {
  EXPECT_EQ(Must(Decode(R"({"id":"a\"b","op":"list"})")).id, R"("a\"b")");
  EXPECT_EQ(Must(Decode(R"({"op":"list"})")).id, "");
}

TEST(GoodRequest, MayLeaveOutTheLeadingSlash) {
  EXPECT_EQ(Must(Register(R"("kind":"shm","name":"frames")")), kFrames);
}

TEST(GoodRequest, CarriesANameThatIsNotUtf8InBase64) {
  EXPECT_EQ(
      As<op::Register>(Register(R"("kind":"shm","name":"/?","name_base64":"L/8=")")).object.name,
      "/\xff");
}

TEST(GoodRequest, HasALongNoteCutToItsBound) {
  const std::string text(1000, 'x');
  const auto join = As<op::Join>(Decode(Concat(R"({"op":"join","command":")", text, "\"}")));
  EXPECT_EQ(join.command.size(), limits::kCommandBytes);
  const auto create =
      As<op::Register>(Register(Concat(R"("kind":"shm","name":"a","origin":")", text, '"')));
  EXPECT_EQ(create.origin.size(), limits::kOriginBytes);
}

TEST(BadRequest, ThatIsNotJsonIsQuotedBack) {
  EXPECT_TRUE(FailedWith(Decode("REGISTER:/a:shared_memory"), kBadJson, "REGISTER:/a"));
  for (const char* line : {"{\"op\":\"list\"", "{\"op\":\"list\"} x", "{\"op\":\"\xff\"}"}) {
    EXPECT_TRUE(FailedWith(Decode(line), kBadJson)) << line;
  }
}

TEST(BadRequest, WithANulByteIsNotReadInPart) {
  EXPECT_TRUE(FailedWith(Decode(Concat(R"({"op":"stop"})", '\0', "more")), kBadJson));
}

TEST(BadRequest, ThatIsNotAnObjectIsRefused) {
  for (const char* line : {"[]", "7", "null", "\"list\""}) {
    EXPECT_TRUE(FailedWith(Decode(line), kBadRequest, "JSON object")) << line;
  }
}

TEST(BadRequest, WithAnUnknownWordNamesIt) {
  EXPECT_TRUE(FailedWith(Decode(R"({"op":"dance"})"), kUnknownOp, "'dance'"));
  EXPECT_TRUE(FailedWith(Register(R"("kind":"pipe","name":"/a")"), kUnknownKind,
                         "'pipe'; use one of shm, sem,"));
  EXPECT_TRUE(
      FailedWith(Register(R"("kind":"shm","name":"/a","role":"boss")"), kUnknownRole, "'boss'"));
  EXPECT_TRUE(FailedWith(Register(R"("kind":"shm","name":"/a","lifetime":"ever")"),
                         kUnknownLifetime, "'ever'"));
}

TEST(BadRequest, WithASecondSlashInAShmNameSaysSo) {
  EXPECT_TRUE(FailedWith(Register(R"("kind":"shm","name":"/a/b")"), kBadName, "second '/'"));
}

TEST(BadRequest, ForAMissingObjectNamesIt) {
  const Scratch scratch;
  auto claim =
      As<op::Register>(Register(Concat(R"("kind":"file","name":")", scratch.Path("lock"), '"')));
  EXPECT_TRUE(FailedWith(Validate(claim, {StatePlace::OfThisProcess()}), kNotFound,
                         "lock' does not exist"));
}

TEST(BadRequest, WithoutANeededKeyNamesIt) {
  EXPECT_TRUE(FailedWith(Decode("{}"), kBadRequest, "\"op\""));
  EXPECT_TRUE(FailedWith(Register(R"("name":"/a")"), kBadRequest, "\"kind\""));
  EXPECT_TRUE(FailedWith(Register(R"("kind":"shm")"), kBadRequest, "\"name\""));
  EXPECT_TRUE(
      FailedWith(Decode(R"({"op":"clean","kind":"shm","name":"a"})"), kBadRequest, "\"identity\""));
  EXPECT_TRUE(FailedWith(Decode(R"({"op":"reap"})"), kBadRequest, "\"job\""));
  EXPECT_TRUE(
      FailedWith(Decode(R"({"op":"transfer","kind":"shm","name":"a"})"), kBadRequest, "\"pid\""));
}

TEST(BadRequest, WithAValueOfTheWrongFormNamesItsKey) {
  const std::pair<std::string_view, std::string_view> cases[]{
      {"list", R"("id":[1])"},
      {"list", R"("name":7)"},
      {"list", R"("name_base64":"!")"},
      {"register", R"("identity":"9-1-1-1")"},
      {"register", R"("made":"yes")"},
      {"register", R"("pid":-1)"},
      {"transfer", R"("pid":2147483648)"},
      {"list", R"("limit":1.5)"},
      {"history", R"("since":1e300)"},
      {"list", R"("job":"x")"},
      {"join", R"("image":17)"}};
  for (const auto& [op, field] : cases) {
    const std::string line = Concat(R"({"kind":"shm","name":"a","op":")", op, "\",", field, '}');
    EXPECT_TRUE(FailedWith(Decode(line), kBadRequest, field.substr(0, field.find(':')))) << line;
  }
}

TEST(BadRequest, NestsPastTheLimitOutsideStrings) {
  const auto nested = [](size_t depth) {
    return Concat(R"({"op":"list","x":)", std::string(depth - 1, '['), std::string(depth - 1, ']'),
                  '}');
  };
  EXPECT_TRUE(Succeeded(Decode(nested(limits::kNesting))));
  EXPECT_TRUE(FailedWith(Decode(nested(limits::kNesting + 1)), kLimit, "nests"));
  EXPECT_TRUE(Succeeded(Decode(Concat(R"({"op":"list","x":"\")", std::string(99, '['), "\"}"))));
}

TEST(BadRequest, StillSaysWhomToAnswer) {
  EXPECT_EQ(IdToAnswer(R"({"id":4,"op":"dance"})"), "4");
  EXPECT_EQ(IdToAnswer(R"({"op":"dance"})"), "");
  EXPECT_EQ(IdToAnswer("not json"), "null");
}

}  // namespace
}  // namespace shmwarden
