package evenhand.traces;

import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;

/** The figures of a run, from its timeline alone. Only what happens within the window counts. */
record Score(Window window, List<Attempt> timeline) {
  static final List<String> HEADINGS =
      List.of("Lost", "Starved", "Shortfall", "Mean wait", "Utilization", "Kills", "For nothing");
  private static final double HOUR = 3600;

  List<String> cells() {
    var kills = kills();
    var starvation = new Starvation(window, timeline);
    // A unit that was killed has one more attempt than it would have had.
    long units = timeline.stream().filter(it -> isWithin(it.ready())).count() - kills.size();
    double waited = sum(timeline, it -> within(it.start()) - within(it.ready()));
    return List.of(
        "%,.1f".formatted(lostNodeHours()),
        "%,.2f".formatted(starvation.seconds / HOUR),
        "%,.1f".formatted(starvation.nodeSecondsShort / HOUR),
        "%,.0f".formatted(waited / units / 60),
        "%.1f%%".formatted(100 * utilization()),
        "%,d".formatted(kills.size()),
        "%,d".formatted(forNothing(kills)));
  }

  double lostNodeHours() {
    return sum(kills(), it -> window.inNodes(it.size()) * ran(it)) / HOUR;
  }

  double starvedHours() {
    return new Starvation(window, timeline).seconds / HOUR;
  }

  private List<Attempt> kills() {
    return timeline.stream().filter(it -> it.wasKilled() && isWithin(it.end())).toList();
  }

  /** Of the resource that was used most, lost work included. */
  private double utilization() {
    ToDoubleFunction<String> nodeSeconds =
        resource ->
            sum(timeline, it -> it.size().get(resource) * ran(it)) / window.node().get(resource);
    double most = window.resources().stream().mapToDouble(nodeSeconds).max().orElseThrow();
    return most / window.nodes() / window.seconds();
  }

  /** Kills after which the claimant started nothing on that node, then or a step later. */
  private long forNothing(List<Attempt> kills) {
    record Start(String job, String node, double at) {}
    var starts =
        timeline.stream()
            .map(it -> new Start(it.job(), it.node(), it.start()))
            .collect(Collectors.toSet());
    return kills.stream()
        .filter(it -> !starts.contains(new Start(it.claimant(), it.node(), it.end())))
        .filter(it -> !starts.contains(new Start(it.claimant(), it.node(), it.end() + Window.STEP)))
        .count();
  }

  private double ran(Attempt attempt) {
    return within(attempt.end()) - within(attempt.start());
  }

  private boolean isWithin(double time) {
    return time <= window.seconds();
  }

  private double within(double time) {
    return Math.min(time, window.seconds());
  }

  private static double sum(List<Attempt> attempts, ToDoubleFunction<Attempt> each) {
    return attempts.stream().mapToDouble(each).sum();
  }
}
