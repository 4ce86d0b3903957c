package evenhand.traces;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Lost work against starvation on the Philly windows, as patience and the timeout vary. */
public final class Tradeoff {
  static final List<Mapping> MAPPINGS = List.of(Mapping.JOB, Mapping.TENANT);
  private static final List<String> PATIENCES = List.of("0", "0.01", "0.1", "1");
  private static final List<String> TIMEOUTS = List.of("0s", "15s", "60s", "5m");

  private Tradeoff() {}

  static List<Contestant> contestants() {
    var contestants = new ArrayList<Contestant>(List.of(Yarn.SHORT_TIMEOUT));
    TIMEOUTS.forEach(timeout -> contestants.addAll(withTimeout(timeout)));
    return contestants;
  }

  private static List<Contestant> withTimeout(String timeout) {
    return PATIENCES.stream().<Contestant>map(it -> Simulation.tuned(it, timeout)).toList();
  }

  /** Has gnuplot draw the timelines that {@code traces} left. */
  public static void plot(Path philly, Path svg) throws IOException, InterruptedException {
    var script = new StringBuilder("set output '%s'\n$points << END\n".formatted(svg));
    for (var window : Window.philly(philly)) {
      for (var mapping : MAPPINGS) {
        var series = new ArrayList<>(TIMEOUTS.stream().map(Tradeoff::withTimeout).toList());
        series.add(List.of(Simulation.DEFAULTS));
        Yarn.BOTH.forEach(yarn -> series.add(List.of(yarn)));
        series.add(List.of(Yarn.SHORT_TIMEOUT));
        for (var contestants : series) {
          for (var contestant : contestants) {
            var score = new Run(window, mapping, contestant).score();
            script.append("%f %f\n".formatted(score.starvedHours(), score.lostNodeHours()));
          }
          // Two empty lines end one of gnuplot's data sets.
          script.append("\n\n");
        }
      }
    }
    try (var layout = Tradeoff.class.getResourceAsStream("/tradeoff.gnuplot")) {
      script.append("END\n").append(new String(layout.readAllBytes()));
    }
    var file = Files.writeString(Files.createTempFile("tradeoff", ".gnuplot"), script);
    if (new ProcessBuilder("gnuplot", file.toString()).inheritIO().start().waitFor() != 0) {
      throw new IOException("gnuplot failed");
    }
  }
}
