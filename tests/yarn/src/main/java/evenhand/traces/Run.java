package evenhand.traces;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** One contestant on one window, and the timeline that it leaves. */
record Run(Window window, Mapping mapping, Contestant contestant) {
  /** Such as {@code dlrm-tenant-yarn-reserving}. */
  String name() {
    var words = String.join(" ", window.name(), mapping.name(), contestant.name());
    return words.toLowerCase().replaceAll("[^\\w.]+", "-");
  }

  void play(List<Batch> batches) throws Exception {
    Files.createDirectories(timeline().getParent());
    contestant.play(new Workload(window, mapping, mapping.apply(batches)), timeline());
  }

  Score score() throws IOException {
    return new Score(window, Attempt.read(timeline()));
  }

  private Path timeline() {
    return Path.of(System.getProperty("evenhand.timelines"), name() + ".csv");
  }
}
