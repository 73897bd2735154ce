package runnel;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * Drives a chain whose worker has sources. Those divide their input themselves, so there are no
 * splits. The subtasks end together, because Flink takes no checkpoints while only some of those
 * that keep union state have ended.
 */
final class Pump implements Source<byte[], SourceSplit, Boolean> {
    private static final long serialVersionUID = 1;

    @Override
    public Boundedness getBoundedness() {
        return Boundedness.CONTINUOUS_UNBOUNDED;
    }

    @Override
    public SourceReader<byte[], SourceSplit> createReader(SourceReaderContext context) {
        return new Reader(context);
    }

    @Override
    public SplitEnumerator<SourceSplit, Boolean> createEnumerator(SplitEnumeratorContext<SourceSplit> context) {
        return new Roll(context);
    }

    @Override
    public SplitEnumerator<SourceSplit, Boolean> restoreEnumerator(SplitEnumeratorContext<SourceSplit> context, Boolean none) {
        return new Roll(context);
    }

    @Override
    public SimpleVersionedSerializer<SourceSplit> getSplitSerializer() {
        return new Constant<>(null);
    }

    @Override
    public SimpleVersionedSerializer<Boolean> getEnumeratorCheckpointSerializer() {
        return new Constant<>(true);
    }

    private static final class Reader implements SourceReader<byte[], SourceSplit> {
        private final SourceReaderContext context;
        private final Worker worker = Worker.ofThisTask();
        private volatile CompletableFuture<Void> available = new CompletableFuture<>();
        private boolean reported, released;

        Reader(SourceReaderContext context) {
            this.context = context;
            worker.onArrival = () -> available.complete(null);
        }

        @Override
        public InputStatus pollNext(ReaderOutput<byte[]> unused) throws Exception {
            if (available.isDone()) {
                available = new CompletableFuture<>();
            }
            boolean busy = worker.drain();
            if (worker.ended && !reported) {
                reported = true;
                context.sendSplitRequest();
            }
            return released ? InputStatus.END_OF_INPUT : busy ? InputStatus.MORE_AVAILABLE : InputStatus.NOTHING_AVAILABLE;
        }

        @Override
        public CompletableFuture<Void> isAvailable() {
            return available;
        }

        @Override
        public void notifyNoMoreSplits() {
            released = true;
            available.complete(null);
        }

        @Override
        public List<SourceSplit> snapshotState(long checkpoint) {
            return List.of();
        }

        @Override
        public void start() {}

        @Override
        public void addSplits(List<SourceSplit> splits) {}

        @Override
        public void close() {}
    }

    /** Releases the readers once each has asked for a split, which says that it has ended. */
    private static final class Roll implements SplitEnumerator<SourceSplit, Boolean> {
        private final SplitEnumeratorContext<SourceSplit> context;
        private final Set<Integer> ended = new HashSet<>();

        Roll(SplitEnumeratorContext<SourceSplit> context) {
            this.context = context;
        }

        @Override
        public void handleSplitRequest(int subtask, String host) {
            if (ended.add(subtask) && ended.size() == context.currentParallelism()) {
                ended.forEach(context::signalNoMoreSplits);
            }
        }

        @Override
        public void addSplitsBack(List<SourceSplit> splits, int restarted) {
            ended.remove(restarted);
        }

        @Override
        public Boolean snapshotState(long checkpoint) {
            return true;
        }

        @Override
        public void start() {}

        @Override
        public void addReader(int subtask) {}

        @Override
        public void close() {}
    }

    private static final class Constant<T> implements SimpleVersionedSerializer<T> {
        private final T value;

        Constant(T value) {
            this.value = value;
        }

        @Override
        public int getVersion() {
            return 1;
        }

        @Override
        public byte[] serialize(T same) {
            return new byte[0];
        }

        @Override
        public T deserialize(int version, byte[] none) {
            return value;
        }
    }
}
