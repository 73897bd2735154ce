package runnel;

import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * One run of a job that can be resumed. It has a folder, run-NUMBER-JOBID, among those of the job's
 * other runs. Flink keeps the run's checkpoints there, and deletes them if it finishes. The folder
 * of the last run is all that the next needs, so nothing depends on what a JobManager remembers.
 */
final class Run implements Serializable {
    private static final long serialVersionUID = 1;
    private static final String RUN = "run-\\d{1,18}-\\p{XDigit}{32}", CHECKPOINT = "chk-\\d{1,18}";
    /** Files that say where a run began, that it has got further, and where it was stopped. */
    private static final String BEGAN = "began", ADVANCED = "advanced", STOPPED = "stopped";

    final Path dir;
    /** What it starts from, and the savepoint that it or a run that it continues was given. Either may be empty. */
    final String from, origin;

    private Run(Path dir, String from, String origin) {
        this.dir = dir;
        this.from = from;
        this.origin = origin;
    }

    /** A savepoint prevails over the last run, unless that came from it. */
    static Run begin(JsonNode job) {
        Path folder = new Path(job.get("Folder").asText());
        String savepoint = job.get("Savepoint").asText();
        String origin = savepoint.isEmpty() ? "" : new Path(savepoint).toString(), from = origin;
        try {
            if (!exists(origin)) {
                throw Worker.failure("there is no savepoint " + origin);
            }
            List<Path> runs = list(folder, RUN);
            long number = 1;
            if (!runs.isEmpty()) {
                Path last = runs.get(runs.size() - 1);
                number += number(last);
                String state = job.get("States").path(last.getName().split("-")[2]).asText();
                if (!Set.of("", "FINISHED", "CANCELED", "FAILED").contains(state)) {
                    throw Worker.failure("a job that is still running keeps its checkpoints in " + folder
                            + "; cancel it, or give this one another name");
                }
                String reached = reached(last, state.equals("FINISHED")), earlier = read(last, BEGAN, "origin");
                if (!reached.isEmpty() && (origin.isEmpty() || origin.equals(earlier))) {
                    from = reached;
                    origin = earlier;
                }
            }
            if (!exists(from)) {
                throw new IOException("it got as far as " + from + ", which is gone");
            }
            if (savepoint.isEmpty() && !list(folder, CHECKPOINT).isEmpty()) {
                throw new IOException("it was left unfinished by the local engine, whose checkpoints a cluster cannot read");
            }
            Run run = new Run(new Path(folder, "run-" + number + "-" + job.get("ID").asText()), from, origin);
            run.write(BEGAN, Map.of("from", from, "origin", origin));
            return run;
        } catch (IOException e) {
            throw Worker.failure("cannot resume or start the job in " + folder + ": " + e.getMessage()
                    + "; to start afresh, delete that folder, or use another folder or job name");
        }
    }

    /** Returns what to carry on from after a run, which is nothing if it finished. */
    private static String reached(Path run, boolean finished) throws IOException {
        String reached = has(run, ADVANCED) ? "" : read(run, BEGAN, "from");
        long number = 0;
        if (has(run, STOPPED)) {
            reached = read(run, STOPPED, "at");
            number = Long.parseLong(read(run, STOPPED, "number"));
        }
        if (!finished) { // which Flink tells of before it has deleted the checkpoints
            for (Path checkpoint : list(run, CHECKPOINT)) {
                if (number(checkpoint) > number && !list(checkpoint, "_metadata").isEmpty()) { // that is written last
                    reached = checkpoint.toString();
                }
            }
        }
        return reached;
    }

    /** Ends a run that the next could not see running, as on another cluster, before it commits any more. */
    void checkIsLast() throws IOException {
        List<Path> runs = list(dir.getParent(), RUN);
        if (runs.isEmpty() || !runs.get(runs.size() - 1).getName().equals(dir.getName())) {
            throw Worker.failure("another run of this job has taken over " + dir.getParent()
                    + ", or that folder has been deleted, or the cluster's machines do not share it");
        }
    }

    /** Notes that the run has a checkpoint of its own, and so needs no earlier run. */
    void advance() throws IOException {
        write(ADVANCED, Map.of());
        for (Path run : list(dir.getParent(), RUN)) {
            if (number(run) < number(dir)) {
                run.getFileSystem().delete(run, true);
            }
        }
    }

    void stopAt(Path savepoint, long number) throws IOException {
        write(STOPPED, Map.of("at", savepoint.toString(), "number", Long.toString(number)));
    }

    void abandon() throws IOException {
        dir.getFileSystem().delete(dir, true);
    }

    /** Returns those of a folder's entries that match, by their numbers. One that may not be read is not empty. */
    private static List<Path> list(Path folder, String pattern) throws IOException {
        List<Path> found = new ArrayList<>();
        if (folder.getFileSystem().exists(folder)) {
            FileStatus[] entries = folder.getFileSystem().listStatus(folder);
            if (entries == null) {
                throw new IOException(folder + " cannot be listed");
            }
            for (FileStatus entry : entries) {
                if (entry.getPath().getName().matches(pattern)) {
                    found.add(entry.getPath());
                }
            }
        }
        found.sort(Comparator.comparingLong(Run::number).thenComparing(Path::getName)); // one alone is not compared
        return found;
    }

    private static long number(Path entry) {
        return Long.parseLong(entry.getName().split("-")[1]);
    }

    private static boolean exists(String start) throws IOException {
        return start.isEmpty() || new Path(start).getFileSystem().exists(new Path(start));
    }

    private static boolean has(Path folder, String name) throws IOException {
        return folder.getFileSystem().exists(new Path(folder, name));
    }

    private static String read(Path run, String name, String field) throws IOException {
        Path file = new Path(run, name);
        try (InputStream in = file.getFileSystem().open(file)) {
            return new ObjectMapper().readTree(in).required(field).asText();
        } catch (IOException | IllegalArgumentException e) {
            throw new IOException(file + " is missing or damaged", e);
        }
    }

    private void write(String name, Map<String, String> fields) throws IOException {
        try (FSDataOutputStream out = dir.getFileSystem().create(new Path(dir, name), FileSystem.WriteMode.OVERWRITE)) {
            out.write(new ObjectMapper().writeValueAsBytes(fields));
            out.sync();
        }
    }
}
