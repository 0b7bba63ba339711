// What queries answer is read back as it was written.
#include "schema/views.h"

#include <gtest/gtest.h>

#include "common/base/text.h"
#include "tests/unit/times.h"

namespace shmwarden {
namespace {

constexpr SystemTime kTime = At(1'700'000'000s + 42us);
constexpr JobId kJobId = MakeJobId(100, 0xab);

std::string JsonOf(const auto& view) {
  std::string out;
  JsonWriter json(out);
  Write(json, view);
  return out;
}

std::string StatusJson(const StatusView& status) {
  std::string out;
  JsonWriter json(out);
  WriteFields(json.Open('{'), status);
  json.Close('}');
  return out;
}

TEST(Views, OfAResourceHaveEveryDocumentedKeyAndAreReadBack) {
  const ResourceView view{Kind::kShm,
                          "/frames",
                          4096,
                          512,
                          {100, "train.py", true},
                          {101, 102},
                          Lifetime::kJob,
                          "owned",
                          kJobId,
                          true,
                          0xf,
                          kTime,
                          {1, 2, 3, Identity::Scheme::kHandle},
                          "a.py:3"};
  const std::string json =
      R"({"kind":"shm","name":"/frames","bytes":4096,"allocated":512,)"
      R"("owner":{"pid":100,"command":"train.py","alive":true},"attachers":[101,102],)"
      R"("lifetime":"job","state":"owned","orphaned":true,"detached":false,)"
      R"("registered":1700000000.000042,)"
      R"("identity":"1-1-2-3","job":"100-000000ab","run":"f","origin":"a.py:3"})";
  EXPECT_EQ(JsonOf(view), json);
  const auto page = ReadResources(Concat(R"({"resources":[)", json, R"(],"next":7})"));
  EXPECT_EQ(JsonOf(page.rows.at(0)), json);
  EXPECT_EQ(page.next, 7U);
}

TEST(Views, OfAnUnownedResourceStillHaveAnOwnerObject) {
  const std::string json = JsonOf(ResourceView{.kind = Kind::kShm, .name = "/a"});
  EXPECT_NE(json.find(R"("owner":{"pid":null,"command":null,)"), std::string::npos) << json;
}

TEST(Views, CarryANameThatIsNotUtf8) {
  const std::string json = JsonOf(ResourceView{.kind = Kind::kShm, .name = "/\xff"});
  EXPECT_EQ(ReadResources(Concat(R"({"resources":[)", json, "]}")).rows.at(0).name, "/\xff");
}

TEST(Views, OfHistoryHaveEveryDocumentedKeyAndAreReadBack) {
  const HistoryRow row{
      1,   kTime,          Kind::kSem,       "/s", 32,      100, "train.py", kJobId,
      0xf, Lifetime::kJob, Cause::kJobEnded, 101,  "a.py:3"};
  const std::string json =
      R"({"kind":"sem","name":"/s","bytes":32,"owner":{"pid":100,"command":"train.py"},)"
      R"("time":1700000000.000042,"lifetime":"job","cause":"job-ended","cause_pid":101,)"
      R"("job":"100-000000ab","run":"f","origin":"a.py:3"})";
  EXPECT_EQ(JsonOf(row), json);
  const auto page = ReadHistory(Concat(R"({"history":[)", json, R"(],"next":null})"));
  EXPECT_EQ(JsonOf(page.rows.at(0)), json);
  EXPECT_EQ(page.next, 0U);
}

TEST(Views, OfAJobAreReadBack) {
  const std::string json = R"({"job":"100-000000ab","pid":100,"command":"train.py",)"
                           R"("orphaned":true,"detached":true,"resources":2,"members":[101]})";
  EXPECT_EQ(JsonOf(JobView{kJobId, "train.py", true, 2, {101}, true}), json);
  EXPECT_EQ(JsonOf(ReadJobs(Concat(R"({"jobs":[)", json, "]}")).rows.at(0)), json);
}

TEST(Views, OfAnEventHaveACauseOnlyIfItWasReclaimed) {
  EventView view{"reclaimed", kTime, Kind::kShm, "/a", {100, "x"}, Cause::kOwnerExec, 9};
  const EventView read = ReadEvent(JsonOf(view)).value();
  EXPECT_EQ(read.cause, Cause::kOwnerExec);
  EXPECT_EQ(JsonOf(read), JsonOf(view));
  view.cause.reset();
  EXPECT_FALSE(ReadEvent(JsonOf(view)).value().cause);
  EXPECT_FALSE(ReadEvent(R"({"id":1,"ok":true})"));
}

TEST(Views, OfARunningTrackerAreReadBack) {
  const StatusView view{true, 7, "1.2.3", "/s", "/d", "/l", kTime, 1,
                        2,    3, 4,       5,    6,    7,    8,     {"no pidfds"}};
  const StatusView read = ReadStatus(StatusJson(view));
  EXPECT_EQ(read.warnings, view.warnings);
  EXPECT_EQ(read.started, kTime);
  EXPECT_EQ(StatusJson(read), StatusJson(view));
}

TEST(Views, OfAStoppedTrackerStillSayWhereItsFilesAre) {
  EXPECT_EQ(StatusJson({.socket = "/s", .database = "/d", .log = "/l"}),
            R"({"running":false,"pid":null,"socket":"/s","database":"/d","log":"/l"})");
}

TEST(Views, ThatAreMalformedReadAsEmpty) {
  for (const char* reply : {"", "[]", R"({"resources":7,"pids":{},"running":"yes"})"}) {
    EXPECT_TRUE(ReadResources(reply).rows.empty()) << reply;
    EXPECT_TRUE(ReadPids(reply).empty()) << reply;
    EXPECT_FALSE(ReadStatus(reply).running) << reply;
  }
}

}  // namespace
}  // namespace shmwarden
