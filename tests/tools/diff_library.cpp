// Calls diff as a host that is built with -ffast-math and without exceptions does, and prints each
// result's headline and findings.
//
//   diff_library REFERENCE RUN   two paths
//   diff_library                 some pairs of views

#include <bit>
#include <cstdio>
#include <string>

#include <tensorvigil/analyze/diff.hpp>

namespace tv = tensorvigil;

namespace {

void show(const tv::diff_result& result) {
  const tv::analysis found = result.to_analysis();
  std::string line = found.headline;
  for (const tv::finding& each : found.findings) {
    tv::detail::append(line, {" <", each.kind, " ", name_of(each.severity), " ", each.site, ">"});
  }
  std::puts(line.c_str());
}

} // namespace

int main(int argc, char** argv) {
  if (argc == 3) {
    show(tv::diff(argv[1], argv[2]));
    return 0;
  }
  const float rows[] = {1, 2, 3, 4, 5, 7};
  const double columns[] = {1, 4, 2, 5, 3, 7};
  const unsigned spoilt[] = {std::bit_cast<unsigned>(1.0F), 0x7fc0'0000};
  show(tv::diff(tv::view(rows, {2, 3}), tv::view(columns, {2, 3}, {1, 2})));
  show(tv::diff(tv::view(rows, {2, 3}), tv::view(columns, {3, 2}), {}, "out"));
  show(tv::diff(tv::view(rows, {2}), tv::view(spoilt, tv::dtype::f32, {2})));
  show(tv::diff(tv::view(rows, {2}), tv::view(nullptr, tv::dtype::f32, {2})));
}
