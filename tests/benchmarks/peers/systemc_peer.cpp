// The models of README.md in SystemC.
// Actors are threads, but the pyramid's are methods, because 107,711 guarded
// thread stacks exceed Linux's default limit on memory mappings.
#define SC_INCLUDE_DYNAMIC_PROCESSES
#include <systemc>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <list>
#include <map>
#include <queue>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

using namespace sc_core;

// --- workload: no simulator code, the same in both C++ peers
using i64 = long long;
using Window = std::vector<int>;
constexpr i64 DIAG = 32, BH = 5, BV = 4, BD = 2, BA = 1;  // B: diagonal; minus E, S, SE, SW
constexpr int MUL = 200, ADD = 100, WIRE = 50;            // ns
constexpr int OFFSETS[5][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}, {1, -1}};
static i64 checksum, messages;
static std::vector<Window> ys;

static std::vector<int> neighbours(int n, int k) {
  std::vector<int> out;
  if (k >= n) out.push_back(k - n);
  if (k + n < n * n) out.push_back(k + n);
  if (k % n > 0) out.push_back(k - 1);
  if (k % n < n - 1) out.push_back(k + 1);
  return out;
}

static void make_windows(int size, int count) {
  i64 x = 1;
  ys.assign(count, Window(size * size));
  for (auto& y : ys)
    for (int& pixel : y) {
      x = (1103515245 * x + 12345) % (1LL << 31);
      pixel = (x >> 16) % 256 - 128;
    }
}

// The sum of y'By over all windows, without the pyramid.
static i64 direct(int s) {
  const i64 weight[5] = {DIAG, -2 * BH, -2 * BV, -2 * BD, -2 * BA};
  i64 total = 0;
  for (auto& y : ys)
    for (int i = 0; i < s * s; i++)
      for (int o = 0; o < 5; o++) {
        int r = i / s + OFFSETS[o][0], c = i % s + OFFSETS[o][1];
        if (r < s && c >= 0 && c < s) total += weight[o] * y[i] * y[r * s + c];
      }
  return total;
}

struct Processor {
  int row, col, dr, dc, cost;
  std::vector<std::pair<int, int>> inputs;  // (index of a child, weight); empty for a leaf
};

static i64 leaf_term(const Window& y, int s, const Processor& p) {
  int i = 2 * (p.row * s + p.col);
  i64 a = y[i], b = y[i + 1], c = y[i + s], d = y[i + s + 1];
  if (p.dr == 0 && p.dc == 0)
    return DIAG * (a * a + b * b + c * c + d * d) -
           2 * (BH * (a * b + c * d) + BV * (a * c + b * d) + BD * a * d + BA * b * c);
  if (p.dr == 0) {
    i64 e = y[i + 2], f = y[i + s + 2];
    return -(BH * (b * e + d * f) + BD * b * f + BA * d * e);
  }
  if (p.dc == 0) {
    i64 e = y[i + 2 * s], f = y[i + 2 * s + 1];
    return -(BV * (c * e + d * f) + BD * c * f + BA * d * e);
  }
  return p.dc == 1 ? -BD * d * y[i + 2 * s + 2] : -BA * c * y[i + 2 * s - 1];
}

// Leaves first, root last.
static std::vector<Processor> processors(int size) {
  std::vector<Processor> all;
  std::map<std::pair<int, int>, std::vector<std::pair<int, int>>> below, above;
  for (int n = size / 2; n; n /= 2, below = std::exchange(above, {}))
    for (int i = 0; i < n * n; i++)
      for (auto [dr, dc] : OFFSETS) {
        int r = i / n, c = i % n;
        if (r + dr >= n || c + dc < 0 || c + dc >= n) continue;
        bool within = dr == 0 && dc == 0, leaf = n == size / 2;
        int p = r / 2 * (n / 2) + c / 2, q = (r + dr) / 2 * (n / 2) + (c + dc) / 2;
        above[std::minmax(p, q)].emplace_back(all.size(), p == q && !within ? 2 : 1);
        all.push_back({r, c, dr, dc, (!leaf ? 1 : within ? 14 : 7) * MUL + (within ? 9 : 3) * ADD});
        if (!leaf) all.back().inputs = below.at({i, i + dr * n + dc});
      }
  return all;
}

// --- channels
static sc_time ns(i64 t) { return sc_time::from_value(t); }  // the resolution is 1 ns

// Processes never terminate: removing one takes time linear in their number.
static sc_event& never() {
  static sc_event event;
  return event;
}

template <class Body> static void spawn(int k, Body body, bool method = false) {
  sc_spawn_options options;
  auto name = "a" + std::to_string(k);
  if (method) {
    options.spawn_method();
    sc_spawn(body, name.c_str(), &options);
  } else {
    options.set_stack_size(32 * 1024);
    sc_spawn([=]() mutable { body(), wait(never()); }, name.c_str(), &options);
  }
}

// Both ends post(), then finish(); the transfer ends `delay` after the later post().
struct Rendezvous {
  sc_event done;
  sc_time end;
  i64 offered = 0, value = 0, posts = 0;

  // Returns the ticket to give to finish().
  i64 post(int delay) {
    if (++posts % 2 == 0) {
      value = offered;
      end = sc_time_stamp() + ns(delay);
      done.notify(ns(delay));
      messages++;
    }
    return (posts + 1) / 2 * 2;
  }
  i64 finish(i64 ticket) {
    while (posts < ticket || sc_time_stamp() < end) wait(done);
    return value;
  }
};

// Unbounded FIFO with latency.
struct Wire {
  sc_event arrived;
  std::list<std::pair<sc_time, i64>> queue;

  void send(i64 value) {
    queue.emplace_back(sc_time_stamp() + ns(WIRE), value);
    arrived.notify(ns(WIRE));  // a sender's messages are always more than WIRE apart
    messages++;
  }
  bool ready() const { return !queue.empty() && queue.front().first <= sc_time_stamp(); }
  i64 pop() {
    i64 value = queue.front().second;
    queue.pop_front();
    return value;
  }
};

// --- ring
static void ring(int n, int hops) {
  static std::vector<Rendezvous> into(n);
  for (int k = 0; k < n; k++)
    spawn(k, [=, &in = into[k], &out = into[(k + 1) % n]] {
      if (k == 0) out.finish(out.post(1000));  // offers 0
      for (int hop = k ? k : n; hop <= hops; hop += n) {
        out.offered = in.finish(in.post(1000)) + 1;
        wait(ns(500));
        if (hop < hops) out.finish(out.post(1000));
        else checksum = out.offered;
      }
    });
}

// --- halo
static void halo(int n, int rounds) {
  static std::map<std::pair<int, int>, Rendezvous> channel;
  for (int k = 0; k < n * n; k++) {
    std::vector<Rendezvous*> ins, outs;
    for (int j : neighbours(n, k)) ins.push_back(&channel[{j, k}]), outs.push_back(&channel[{k, j}]);
    spawn(k, [=] {
      i64 value = k;
      for (int r = 0; r < rounds; r++) {
        wait(ns(1000 + 10 * ((7 * k + 13 * r) % 50)));
        for (auto* c : outs) c->offered = value, c->post(2000);
        for (auto* c : ins) c->post(2000);
        for (auto* c : outs) c->finish(2 * r + 2);
        for (auto* c : ins) value += c->finish(2 * r + 2);
        value %= 1000003;
      }
      checksum += value;
    });
  }
}

// --- all-to-all: a hop is one call of a method, and a node has one message under way at most
constexpr int HOLD = 400, FLIGHT = 50;
static i64 clock_ns() { return sc_time_stamp().value(); }

struct Station {
  sc_event landed, exchanged;
  int at = 0, target = -1, offers_to = -1, expects_from = -1, unfinished = 0;
  i64 outgoing = 0, incoming = 0;
};
static Station* stations;

// The requests of an instant are all in by the update phase, which serves them in order of source.
struct Link : sc_prim_channel {
  std::vector<int> sources;
  i64 free_at = 0;
  void ask(int source) { sources.push_back(source), request_update(); }
  void update() override {
    if (sources.size() > 1) std::sort(sources.begin(), sources.end());
    for (int source : sources) {
      free_at = std::max(free_at, clock_ns()) + HOLD;
      stations[source].landed.notify(ns(free_at + FLIGHT - clock_ns()));
    }
    sources.clear();
  }
};
static Link* links;

static void travel(int n, int source) {
  Station& from = stations[source];
  if (from.at == from.target) {
    Station& to = stations[from.target];
    to.incoming = from.outgoing;
    if (--from.unfinished == 0) from.exchanged.notify();
    if (--to.unfinished == 0) to.exchanged.notify();
    return;
  }
  const int columns = from.target % n - from.at % n, strides[] = {1, -1, n, -n};
  const int direction = columns ? columns < 0 : 2 + (from.target < from.at);
  links[4 * from.at + direction].ask(source);
  from.at += strides[direction];
}

static void alltoall(int n, int rounds) {
  const int size = n * n;
  stations = new Station[size], links = new Link[4 * size];
  auto meet = [=](int source, int target) {
    Station &from = stations[source], &to = stations[target];
    if (from.offers_to != target || to.expects_from != source) return;
    from.offers_to = to.expects_from = -1;
    from.at = source, from.target = target;
    messages++;
    travel(n, source);
  };
  for (int k = 0; k < size; k++) {
    sc_spawn_options on_landing;
    on_landing.spawn_method(), on_landing.dont_initialize();
    on_landing.set_sensitivity(&stations[k].landed);
    sc_spawn([=] { travel(n, k); }, ("hop" + std::to_string(k)).c_str(), &on_landing);
    spawn(k, [=, &own = stations[k]] {
      i64 value = k;
      for (int r = 0; r < rounds; r++)
        for (int s = 1; s < size; s++) {
          wait(ns(100 + 10 * ((7 * k + 13 * s + r) % 20)));
          const int to = (k + s) % size, from = (k + size - s) % size;
          own.outgoing = value, own.offers_to = to, own.expects_from = from, own.unfinished = 2;
          meet(k, to), meet(from, k);
          wait(own.exchanged);
          value = (31 * value + own.incoming) % 1000003;
        }
      checksum += value + clock_ns();
    });
  }
}

// --- farm: answers wait in a heap, and a receiver is always ready
constexpr int MESSAGE = 20, TALLY = 10, STEPS = 32;

static int escape(int job) {
  double real = job % 256 / 100.0 - 2.0, imaginary = job / 256 / 200.0, x = 0, y = 0;
  for (int step = 0; step < STEPS; step++) {
    const double xx = x * x, yy = y * y;
    if (xx + yy > 4.0) return step;
    y = (x + x) * y + imaginary;
    x = xx - yy + real;
  }
  return STEPS;
}

static void farm(int workers, int count) {
  using Answer = std::tuple<i64, int, int>;  // its time, its worker and its value
  static std::priority_queue<Answer, std::vector<Answer>, std::greater<>> answers;
  static sc_event answered;
  static std::vector<sc_event> delivered(workers);
  static std::vector<int> jobs(workers);
  for (int w = 0; w < workers; w++)
    spawn(w + 1, [=] {
      for (wait(delivered[w]); jobs[w] >= 0; wait(delivered[w])) {
        const int steps = escape(jobs[w]);
        wait(ns(10 + 110 * steps + (steps < STEPS ? 50 : 0)));
        answers.emplace(clock_ns(), w, 64 * w + steps);
        answered.notify(SC_ZERO_TIME);
      }
    });
  spawn(0, [=] {
    i64 x = 1;
    for (int j = 0; j < count + workers; j++) {
      int w = j;
      if (j >= workers) {
        if (answers.empty()) wait(answered);
        else if (std::get<0>(answers.top()) == clock_ns()) wait(SC_ZERO_TIME);
        w = std::get<1>(answers.top());
        checksum = (31 * checksum + std::get<2>(answers.top())) % 1000000007;
        answers.pop(), messages++;
        wait(ns(MESSAGE + TALLY));
      }
      x = (1103515245 * x + 12345) % (1LL << 31);
      jobs[w] = j < count ? x >> 15 : -1, messages++;
      delivered[w].notify(ns(MESSAGE));
      wait(delivered[w]);
    }
  });
}

// --- pyramid
static void pyramid(int size, int) {
  static const auto nodes = processors(size);
  static std::vector<Wire> wires(nodes.size());
  for (size_t k = 0; k < nodes.size(); k++)
    spawn(k, [=, &p = nodes[k], w = size_t(0), value = i64(0), busy = false]() mutable {
      if (std::exchange(busy, false)) {
        if (k + 1 == nodes.size()) checksum += value;  // the root
        else wires[k].send(value);
        if (++w == ys.size()) return;
      }
      for (auto [child, weight] : p.inputs)
        if (!wires[child].ready()) return next_trigger(wires[child].arrived);
      value = p.inputs.empty() ? leaf_term(ys[w], size, p) : 0;
      for (auto [child, weight] : p.inputs) value += weight * wires[child].pop();
      busy = true;
      next_trigger(ns(p.cost));
    }, true);
}

// --- driver
static double cpu() { return double(std::clock()) / CLOCKS_PER_SEC; }

int sc_main(int argc, char** argv) {
  std::string name = argc == 4 ? argv[1] : "";
  std::map<std::string, void (*)(int, int)> models = {
      {"ring", ring}, {"halo", halo}, {"alltoall", alltoall}, {"farm", farm}, {"pyramid", pyramid}};
  auto model = models[name];
  int a = model ? std::atoi(argv[2]) : 0, b = model ? std::atoi(argv[3]) : 0;
  if (a < 2 || b < (model == farm ? a : 1) || (model == pyramid && (a & (a - 1)))) {
    std::fprintf(stderr, "usage: %s ring|halo|alltoall|farm|pyramid A B\n", argv[0]);
    return 1;
  }
  if (model == pyramid) make_windows(a, b);
  double t0 = cpu();
  sc_set_time_resolution(1, SC_NS);
  model(a, b);
  sc_start(SC_ZERO_TIME);  // elaboration and stack allocation count as set-up
  double t1 = cpu();
  sc_start();
  double t2 = cpu();
  if (model == pyramid && checksum != direct(a)) {
    std::fprintf(stderr, "the root values differ from y'By\n");
    return 1;
  }
  std::printf("{\"end_ns\": %.0f, \"checksum\": %lld, \"messages\": %lld, "
              "\"setup_s\": %.4f, \"run_s\": %.4f}\n",
              double(sc_time_stamp().value()), checksum, messages, t1 - t0, t2 - t1);
  std::fflush(stdout);
  std::_Exit(0);  // tear-down is not part of the benchmark
}
