package evenhand.traces;

import evenhand.Http;
import evenhand.yarn.AllocationFile;
import evenhand.yarn.LockStep;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The FairScheduler, with or without its reservation of nodes for large asks. */
record Yarn(String name, boolean reserves, int timeoutSeconds) implements Contestant {
  static final List<Yarn> BOTH =
      List.of(
          new Yarn("YARN", false, Window.TIMEOUT),
          new Yarn("YARN, reserving", true, Window.TIMEOUT));
  static final Yarn SHORT_TIMEOUT = new Yarn("YARN, timeout 15s", false, 15);

  private static final String FAIR = "yarn.scheduler.fair.";

  @Override
  public void play(Workload work, Path timeline) throws Exception {
    try (var yarn = new LockStep(allocations(work), settings(), 0)) {
      Attempt.write(timeline, new Replay(yarn, work, reserves).play());
    }
  }

  private String allocations(Workload work) {
    // GPUs alone are given to YARN as memory, which is all that `fair` looks at.
    var policy = work.window().hasGpusAlone() ? "fair" : "drf";
    var queues = Http.JSON.createObjectNode();
    queues
        .putObject("root")
        .put("policy", policy)
        .put("fair_share_threshold", 1)
        .put("fair_share_timeout", timeoutSeconds + "s");
    for (var leaf : work.leaves()) {
      queues.putObject(leaf).put("policy", work.mapping() == Mapping.FIFO ? "fifo" : policy);
    }
    return AllocationFile.of(queues);
  }

  private Map<String, String> settings() {
    var settings = new HashMap<String, String>();
    settings.put(FAIR + "waitTimeBeforeKill", Integer.toString(Window.STEP * 1000));
    // A heartbeat fills its node, which packs the nodes in order and keeps whole ones free.
    settings.put(FAIR + "assignmultiple", "true");
    settings.put(FAIR + "dynamic.max.assign", "false");
    settings.put(FAIR + "reservable-nodes", reserves ? "0.05" : "0");
    // No ask is rounded up.
    settings.put("yarn.scheduler.minimum-allocation-mb", "1");
    settings.put("yarn.resource-types.memory-mb.increment-allocation", "1");
    return settings;
  }
}
