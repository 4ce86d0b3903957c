package evenhand.traces;

import evenhand.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * A run of {@code evenhand simulate}.
 *
 * @param settings the TOML that comes before the leaves
 */
record Simulation(String name, String settings, String victims) implements Contestant {
  static final Simulation DEFAULTS = new Simulation("Evenhand", "", "cheapest");
  static final Simulation YOUNGEST_FIRST = new Simulation("Youngest first", "", "youngest");
  static final Simulation NO_PREEMPTION =
      new Simulation(
          "No preemption", "reserve_after = 'never'\npreemption.enabled = false\n", "cheapest");

  static Simulation tuned(String patience, String timeout) {
    return new Simulation(
        "Patience %s, timeout %s".formatted(patience, timeout),
        "[queues.root]\npatience = %s\nfair_share_timeout = '%s'\n".formatted(patience, timeout),
        "cheapest");
  }

  /** The jobs of a window, as the simulator reads them. */
  static List<Batch> batches(Window window) throws IOException, InterruptedException {
    var jobs = Files.createTempFile("jobs", ".csv");
    var arguments = new ArrayList<>(window.source());
    // The run is of no interest here, and a long step makes it short.
    arguments.addAll(List.of("--step", "1h", "--save-jobs", jobs + ""));
    simulate(window, arguments);
    return Batch.read(jobs);
  }

  @Override
  public void play(Workload work, Path timeline) throws IOException, InterruptedException {
    var jobs = Files.createTempFile("jobs", ".csv");
    Batch.write(jobs, work.batches(), work.window().resources());
    var config = Files.writeString(Files.createTempFile("config", ".toml"), config(work));
    var arguments = new ArrayList<>(List.of(jobs + "", "--config", config + ""));
    arguments.addAll(List.of("--step", Window.STEP + "s", "--victims", victims));
    arguments.addAll(List.of("--timeline", timeline + ""));
    simulate(work.window(), arguments);
  }

  private String config(Workload work) {
    var policy = work.mapping() == Mapping.FIFO ? "policy = 'fifo'\n" : "";
    var leaves = work.leaves().stream().map(it -> "[queues.'%s']\n%s".formatted(it, policy));
    return settings + leaves.collect(Collectors.joining());
  }

  private static void simulate(Window window, List<String> arguments)
      throws IOException, InterruptedException {
    var size =
        window.resources().stream()
            .map(resource -> resource + "=" + (long) window.node().get(resource))
            .collect(Collectors.joining(","));
    var command =
        new ArrayList<>(List.of("simulate", "--nodes", window.nodes() + "", "--node-size", size));
    command.addAll(arguments);
    Program.run(command);
  }
}
