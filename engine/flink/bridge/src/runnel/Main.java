package runnel;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.NullByteKeySelector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;

/**
 * Turns job.json into a Flink job. Each fragment becomes one chain, served by one worker in each
 * subtask: a {@link Step} for each of its operators, and then an {@link Outlet} for each way out.
 */
public final class Main {
    private static final TypeInformation<byte[]> FRAMES = PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;

    /** The job's parameter that tells the client and the workers which checkpoint it resumes from. */
    static final String RESUMED = "resumed from";

    private Main() {}

    static JsonNode job() throws IOException {
        try (InputStream in = Main.class.getResourceAsStream("/runnel/job.json")) {
            return new ObjectMapper().readTree(in);
        }
    }

    public static void main(String[] args) throws Exception {
        JsonNode job = job();
        Child.checkPlatform(job);
        Map<String, String> options = new HashMap<>();
        job.get("Options").fields().forEachRemaining(o -> options.put(o.getKey(), o.getValue().asText()));
        StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
        Run run = job.get("Folder").asText().isEmpty() ? null : Run.begin(job);
        String from = run == null ? job.get("Savepoint").asText() : run.from;
        if (!from.isEmpty()) {
            options.put("execution.state-recovery.path", from);
        }
        if (run != null) {
            options.put("execution.checkpointing.dir", run.dir.toString());
        }
        env.getCheckpointConfig().disableCheckpointing(); // unless the options ask for it
        try {
            env.configure(Configuration.fromMap(options));
            if (run != null && !from.equals(run.origin)) {
                env.getConfig().setGlobalJobParameters(Configuration.fromMap(Map.of(RESUMED, from)));
            }
            submit(env, job, run);
        } catch (Exception refused) {
            if (run != null) {
                run.abandon();
            }
            throw refused;
        }
    }

    private static void submit(StreamExecutionEnvironment env, JsonNode job, Run run) throws Exception {
        List<DataStream<byte[]>> chains = new ArrayList<>();
        DataStream<byte[]> notes = null;
        for (JsonNode fragment : job.get("Fragments")) {
            DataStream<byte[]> chain = null;
            for (JsonNode edge : fragment.path("Inputs")) {
                DataStream<byte[]> from = chains.get(edge.get("From").asInt());
                chain = union(chain, outlet(from, edge.get("ID").asInt(), edge.get("Name").asText()));
            }
            chain = steps(env, chain, fragment, chains.size());
            chains.add(chain);
            notes = union(notes, outlet(chain, Outlet.NOTES, "Report"));
        }
        notes.transform("Client", Types.GENERIC(Object.class), new Outbox.Factory(job.get("HasResults").asBoolean(), run))
                .setParallelism(1).uid(job.get("ID").asText()); // which keeps an earlier job's results out of this one's
        env.executeAsync(job.get("Name").asText());
    }

    private static DataStream<byte[]> steps(
            StreamExecutionEnvironment env, DataStream<byte[]> chain, JsonNode fragment, int number) {
        int parallelism = fragment.get("Parallelism").asInt();
        boolean reads = chain == null, first = true;
        if (reads) {
            chain = env.fromSource(new Pump(), WatermarkStrategy.noWatermarks(), "Runnel", FRAMES)
                    .setParallelism(parallelism).uid("pump of " + fragment.get("Steps").get(0).get("UID").asText());
        }
        for (JsonNode step : fragment.get("Steps")) {
            Step operator = new Step(number, parallelism, step.get("ID").asInt(), first, reads);
            SingleOutputStreamOperator<byte[]> next = chain.transform(step.get("Name").asText(), FRAMES, operator)
                    .setParallelism(parallelism).uid(step.get("UID").asText())
                    .setDescription(step.get("Description").asText());
            if (step.get("Keyed").asBoolean()) { // which gives it key groups; no key is ever looked at
                OneInputTransformation<byte[], ?> keyed = cast(next.getTransformation());
                keyed.setStateKeySelector(new NullByteKeySelector<>());
                keyed.setStateKeyType(Types.BYTE);
            }
            chain = next;
            first = false;
        }
        return chain;
    }

    private static DataStream<byte[]> outlet(DataStream<byte[]> chain, int edge, String name) {
        DataStream<byte[]> out = chain.transform(name, FRAMES, new Outlet(edge)).setParallelism(chain.getParallelism());
        return new DataStream<>(out.getExecutionEnvironment(),
                new PartitionTransformation<>(out.getTransformation(), new Route(name)));
    }

    private static DataStream<byte[]> union(DataStream<byte[]> earlier, DataStream<byte[]> next) {
        return earlier == null ? next : earlier.union(next);
    }

    @SuppressWarnings("unchecked")
    private static <T> T cast(Object value) {
        return (T) value;
    }
}
