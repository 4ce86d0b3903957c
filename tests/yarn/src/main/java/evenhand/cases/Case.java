package evenhand.cases;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import evenhand.Http;
import evenhand.Size;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.StreamSupport;
import org.yaml.snakeyaml.Yaml;

/** A document in the format of tests/cases/README.md. */
record Case(JsonNode document) {
  record Step(String verb, JsonNode argument) {}

  static List<Case> readAll(Path directory) throws IOException {
    var cases = new ArrayList<Case>();
    try (var files = Files.list(directory)) {
      for (var file : files.filter(path -> path.toString().endsWith(".yaml")).sorted().toList()) {
        new Yaml()
            .loadAll(Files.readString(file))
            .forEach(each -> cases.add(new Case(Http.JSON.valueToTree(each))));
      }
    }
    if (cases.isEmpty()) {
      throw new IOException("no case in " + directory);
    }
    return cases;
  }

  static Size size(JsonNode owner) {
    var size = owner.get("size");
    return Size.gib(size.path(0).asDouble(), size.path(1).asDouble(), size.path(2).asDouble());
  }

  String title() {
    return document.get("title").asText();
  }

  List<Step> steps() {
    return StreamSupport.stream(document.get("steps").spliterator(), false)
        .map(
            step ->
                step.isTextual()
                    ? new Step(step.asText(), step)
                    : new Step(step.fieldNames().next(), step.elements().next()))
        .toList();
  }

  /** Why YARN cannot be given this case, if it cannot. */
  Optional<String> beyondYarn() {
    if (document.path("defaults").asBoolean()) {
      return Optional.of("It tests the defaults, and on its own YARN never preempts");
    } else if (sets("reserve_after")) {
      return Optional.of("YARN has no `reserve_after`");
    } else if (sets("floor")) {
      return Optional.of("YARN has no `floor`");
    } else if (sets("min_runtime")) {
      return Optional.of("YARN has no `min_runtime`");
    } else if (sets("kill_timeout")) {
      return Optional.of("YARN frees a victim's room without waiting for its node");
    } else if (sets("locality_wait")) {
      return Optional.of(
          "YARN waits for locality by missed offers; by time only in a deprecated mode");
    } else if (sets("preemption")) {
      return Optional.of("YARN's counterpart of `preemption` is read only at start");
    } else if (does("restart")) {
      return Optional.of("A restart is outside the scheduler");
    } else if (does("exit")) {
      return Optional.of("It ends by name the containers that Evenhand warns");
    }
    return Optional.empty();
  }

  /**
   * One of its configurations, with the defaults of cases filled in and percentages made amounts.
   */
  ObjectNode complete(JsonNode written) {
    var config =
        Http.JSON
            .createObjectNode()
            .put("node_timeout", "never")
            .<ObjectNode>setAll(written.<ObjectNode>deepCopy());
    // The threshold is Evenhand's default, and is written out for YARN.
    var root = Http.JSON.createObjectNode().put("fair_share_threshold", 1);
    List.of("fair_share_timeout", "min_share_timeout", "grace")
        .forEach(setting -> root.put(setting, "0s"));
    config.with("queues").set("root", root.setAll(config.with("queues").with("root")));
    // YARN would count a min in percent as zero.
    config.findValues("min").forEach(this::resolvePercentages);
    config.findValues("max").forEach(this::resolvePercentages);
    return config;
  }

  private void resolvePercentages(JsonNode limit) {
    var nodes = StreamSupport.stream(document.get("nodes").spliterator(), false);
    var capacity = nodes.map(Case::size).reduce(Size.ZERO, Size::plus);
    for (var resource : Size.RESOURCES) {
      if (limit.path(resource).isTextual()) {
        ((ObjectNode) limit)
            .put(resource, capacity.percent(resource, limit.get(resource).asText()));
      }
    }
  }

  private boolean sets(String setting) {
    return document.findValues("config").stream()
        .anyMatch(config -> config.findValue(setting) != null);
  }

  private boolean does(String verb) {
    return steps().stream().anyMatch(step -> step.verb.equals(verb));
  }
}
