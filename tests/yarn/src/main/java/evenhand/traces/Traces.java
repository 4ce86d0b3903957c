package evenhand.traces;

import evenhand.Table;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Plays windows of two real traces on every contestant, and scores their timelines alike. */
public final class Traces {
  private Traces() {}

  /** Makes the runs in whose name {@code filter} finds something. */
  public static void compare(Path philly, Path dlrm, Pattern filter) throws Exception {
    var windows = new ArrayList<>(Window.philly(philly));
    windows.add(Window.dlrm(dlrm));
    for (var window : windows) {
      var runs = new ArrayList<Run>();
      for (var mapping : Mapping.values()) {
        contestants(window, mapping).forEach(it -> runs.add(new Run(window, mapping, it)));
      }
      runs.removeIf(run -> !filter.matcher(run.name()).find());
      if (!runs.isEmpty()) {
        contest(window, runs);
      }
    }
  }

  private static List<Contestant> contestants(Window window, Mapping mapping) {
    var contestants = new ArrayList<Contestant>(List.of(Simulation.NO_PREEMPTION));
    contestants.addAll(Yarn.BOTH);
    contestants.addAll(List.of(Simulation.DEFAULTS, Simulation.YOUNGEST_FIRST));
    if (window.hasGpusAlone() && Tradeoff.MAPPINGS.contains(mapping)) {
      contestants.addAll(Tradeoff.contestants());
    }
    return contestants;
  }

  private static void contest(Window window, List<Run> runs) throws Exception {
    var batches = Simulation.batches(window);
    System.out.printf(
        "%n## %s%n%n%,d jobs of %d tenants on %d nodes.%n",
        window.name(),
        batches.stream().map(Batch::job).distinct().count(),
        batches.stream().map(Batch::queue).distinct().count(),
        window.nodes());
    var headings = new ArrayList<>(List.of("Apps", "Contestant"));
    headings.addAll(Score.HEADINGS);
    Table.start(headings.toArray(String[]::new));

    for (var run : runs) {
      run.play(batches);
      var row = new ArrayList<>(List.of(run.mapping().title, run.contestant().name()));
      row.addAll(run.score().cells());
      Table.row(row.toArray());
    }
  }
}
