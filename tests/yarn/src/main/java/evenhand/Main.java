package evenhand;

import evenhand.cases.Cases;
import evenhand.mirror.Mirror;
import evenhand.shares.Shares;
import evenhand.speed.Speed;
import evenhand.traces.Traces;
import evenhand.traces.Tradeoff;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.regex.Pattern;

/** Runs a comparison, or the first three. Exits with 1 on a disagreement that nothing explains. */
public final class Main {
  private static final String USAGE =
      "usage: tests/yarn/run [shares [TREES] | cases [DIRECTORY] | mirror [--record DIRECTORY]"
          + " | speed [SCENARIO...] | traces PHILLY DLRM [FILTER] | plot PHILLY SVG]";
  private static final int TREES = 600;

  private Main() {}

  public static void main(String[] arguments) {
    // YARN's web server announces each of its parts.
    Logger.getLogger("").setLevel(Level.WARNING);
    // YARN leaves threads behind, so every way out is an exit.
    try {
      var problems = run(List.of(arguments));
      problems.forEach(System.err::println);
      System.exit(problems.isEmpty() ? 0 : 1);
    } catch (Exception | AssertionError | LinkageError failure) {
      failure.printStackTrace();
      System.exit(2);
    }
  }

  private static List<String> run(List<String> words) throws Exception {
    if (words.isEmpty()) {
      var problems = new ArrayList<String>();
      for (var comparison : List.of("shares", "cases", "mirror")) {
        problems.addAll(run(List.of(comparison)));
      }
      return problems;
    }
    var option = words.stream().skip(1).findFirst();
    if (words.get(0).equals("shares")
        && words.size() <= 2
        && option.orElse("1").matches("[1-9]\\d{0,5}")) {
      return Shares.compare(option.map(Integer::valueOf).orElse(TREES));
    } else if (words.get(0).equals("cases") && words.size() <= 2) {
      return Cases.compare(Path.of(option.orElse(System.getProperty("evenhand.cases"))));
    } else if (words.equals(List.of("mirror"))) {
      return Mirror.compare();
    } else if (words.size() == 3
        && words.get(0).equals("mirror")
        && option.equals(Optional.of("--record"))) {
      Mirror.record(Path.of(words.get(2)));
      return List.of();
    } else if (words.get(0).equals("speed")) {
      return Speed.compare(words.subList(1, words.size()));
    } else if (words.get(0).equals("traces") && (words.size() == 3 || words.size() == 4)) {
      var filter = Pattern.compile(words.size() == 4 ? words.get(3) : "");
      Traces.compare(Path.of(words.get(1)), Path.of(words.get(2)), filter);
      return List.of();
    } else if (words.get(0).equals("plot") && words.size() == 3) {
      Tradeoff.plot(Path.of(words.get(1)), Path.of(words.get(2)));
      return List.of();
    }
    return List.of(USAGE);
  }
}
