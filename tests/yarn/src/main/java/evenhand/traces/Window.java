package evenhand.traces;

import evenhand.Size;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalDate;
import java.util.List;
import java.util.stream.Stream;

/**
 * A part of a trace, and the cluster that it runs on. The windows were chosen by offered load
 * alone, as tests/yarn/README.md says.
 *
 * @param source the arguments that make {@code evenhand simulate} read it
 * @param seconds how much of the run is scored, from the first job on
 */
record Window(String name, List<String> source, long seconds, int nodes, Size node) {
  /** Both schedulers act at multiples of this many seconds. It is also the default grace. */
  static final int STEP = 15;

  /** YARN preempts after this many seconds under the whole fair share, as Evenhand does. */
  static final int TIMEOUT = 60;

  private static final int PHILLY_DAYS = 3;

  static List<Window> philly(Path trace) {
    return Stream.of(26, 19).map(day -> philly(trace, LocalDate.of(2017, 10, day))).toList();
  }

  private static Window philly(Path trace, LocalDate from) {
    var source = List.of(trace + "", "--from", from + "", "--to", from.plusDays(PHILLY_DAYS) + "");
    var seconds = Duration.ofDays(PHILLY_DAYS).toSeconds();
    return new Window("philly-" + from, source, seconds, 60, new Size(0, 0, 8));
  }

  /** Thirty days of every tenth tenant: app_9, app_19 and so on. */
  static Window dlrm(Path trace) throws IOException {
    var lines = Files.readAllLines(trace);
    var rows = lines.stream().filter(line -> line.matches(".*,app_\\d*9,.*"));
    var sample = Files.createTempFile("dlrm", ".csv");
    Files.write(sample, Stream.concat(lines.stream().limit(1), rows).toList());
    var seconds = Duration.ofDays(30).toSeconds();
    return new Window("dlrm", List.of(sample + ""), seconds, 123, Size.gib(1024, 192, 2));
  }

  boolean hasGpusAlone() {
    return node.memoryMb() == 0;
  }

  /** The resources that a node has. */
  List<String> resources() {
    return Size.RESOURCES.stream().filter(resource -> node.get(resource) > 0).toList();
  }

  /** A size in nodes, by the resource of which it takes most. */
  double inNodes(Size size) {
    double most = 0;
    for (var resource : Size.RESOURCES) {
      if (node.get(resource) > 0) {
        most = Math.max(most, size.get(resource) / node.get(resource));
      }
    }
    return most;
  }
}
