#include "rows/statement.hpp"

extern "C" {
#include "common/hashfn.h"
#include "executor/spi.h"
#include "utils/datum.h"
}

namespace idem::rows {
namespace {

// The server plans a kept statement again after DDL. One whose text no longer comes up, because a
// name or a type has changed, ages out.
struct KeptPlan {
  uint32 hash;
  uint32 running;
  uint64 last_used;
  char *sql;
  SPIPlanPtr plan;

  [[nodiscard]] bool is_for(const char *text, std::span<const Parameter> parameters) const {
    if (plan == nullptr || strcmp(sql, text) != 0) {
      return false;
    }
    int position = 0;
    return std::all_of(parameters.begin(), parameters.end(), [&](const Parameter &parameter) {
      return SPI_getargtypeid(plan, position++) == parameter.type;
    });
  }
};

// A statement's hash picks its set, and the set gives up its least recently used plan.
constexpr size_t kPlansInSet = 16;
std::array<std::array<KeptPlan, kPlansInSet>, 32> kept_plans{};
uint64 plan_uses = 0;

SPIPlanPtr prepare_statement(const char *sql, std::span<const Parameter> parameters, int options) {
  const auto types = allocate<Oid>(parameters.size());
  std::transform(parameters.begin(), parameters.end(), types.begin(),
                 [](const Parameter &parameter) { return parameter.type; });
  SPIPlanPtr plan = SPI_prepare_cursor(sql, static_cast<int>(types.size()), types.data(), options);
  if (plan == nullptr) {
    elog(ERROR, "could not prepare \"%s\": %s", sql, SPI_result_code_string(SPI_result));
  }
  return plan;
}

KeptPlan &plan_for(const StringInfoData &sql, std::span<const Parameter> parameters, int options) {
  const uint32 hash = hash_bytes(reinterpret_cast<const unsigned char *>(sql.data), sql.len);
  auto &set = kept_plans[hash % kept_plans.size()];
  for (KeptPlan &kept : set) {
    if (kept.hash == hash && kept.is_for(sql.data, parameters)) {
      return kept;
    }
  }
  SPIPlanPtr plan = prepare_statement(sql.data, parameters, options);
  KeptPlan &oldest = *std::min_element(set.begin(), set.end(), [](const auto &a, const auto &b) {
    return a.running != b.running ? a.running < b.running : a.last_used < b.last_used;
  });
  if (oldest.running > 0) {
    ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
            errmsg("guarded writes are nested too deeply"),
            errhint("Look for triggers that call each other without end."));
  }
  char *text = MemoryContextStrdup(CacheMemoryContext, sql.data);
  if (oldest.plan != nullptr) {
    SPI_freeplan(oldest.plan);
    pfree(oldest.sql);
  }
  SPI_keepplan(plan);
  oldest = {hash, 0, 0, text, plan};
  return oldest;
}

struct Collector {
  DestReceiver receiver;
  MemoryContext memory;
  Array<Row> rows;
};

bool collect_row(TupleTableSlot *slot, DestReceiver *receiver) {
  auto &collector = *reinterpret_cast<Collector *>(receiver);
  slot_getallattrs(slot);
  MemoryContext executor = MemoryContextSwitchTo(collector.memory);
  TupleDesc descriptor = slot->tts_tupleDescriptor;
  const auto values = allocate<Value>(descriptor->natts);
  for (int i = 0; i < descriptor->natts; ++i) {
    const auto *attribute = TupleDescAttr(descriptor, i);
    values[i] = {slot->tts_values[i], slot->tts_isnull[i]};
    if (!values[i].isnull && !attribute->attbyval) {
      values[i].value = datumCopy(values[i].value, false, attribute->attlen);
    }
  }
  collector.rows.add(values.data());
  MemoryContextSwitchTo(executor);
  return true;
}

void execute_plan(KeptPlan &kept, const SPIExecuteOptions &options) {
  kept.last_used = ++plan_uses;
  // A trigger may run other statements, which must not push this one out.
  ++kept.running;
  PG_TRY();
  {
    if (const int status = SPI_execute_plan_extended(kept.plan, &options); status < 0) {
      elog(ERROR, "could not run \"%s\": %s", kept.sql, SPI_result_code_string(status));
    }
  }
  PG_FINALLY();
  { --kept.running; }
  PG_END_TRY();
}

}  // namespace

Statement &Statement::operator<<(std::string_view sql) {
  appendBinaryStringInfo(&sql_, sql.data(), static_cast<int>(sql.size()));
  return *this;
}

Statement &Statement::operator<<(Parameter parameter) {
  parameters_.add(parameter);
  std::array<char, 12> mark{'$'};
  const size_t digits = pg_ultoa_n(parameters_.size(), &mark[1]);
  return *this << std::string_view{mark.data(), 1 + digits};
}

std::span<const Row> Statement::run() {
  Collector collector{{collect_row, [](DestReceiver *, int, TupleDesc) {}, [](DestReceiver *) {},
                       [](DestReceiver *) {}, DestTuplestore},
                      CurrentMemoryContext,
                      {}};
  const std::span parameters{parameters_.begin(), parameters_.size()};
  SPIExecuteOptions options{};
  options.dest = &collector.receiver;
  options.params = makeParamList(static_cast<int>(parameters.size()));
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto &[type, value] = parameters[i];
    options.params->params[i] = {value.value, value.isnull, PARAM_FLAG_CONST, type};
  }
  SPI_connect();
  // A generic plan locks every partition, so there the server gets to choose.
  execute_plan(plan_for(sql_, parameters, is_partitioned_ ? 0 : CURSOR_OPT_GENERIC_PLAN), options);
  SPI_finish();
  return {collector.rows.begin(), collector.rows.size()};
}

}  // namespace idem::rows
