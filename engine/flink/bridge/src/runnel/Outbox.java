package runnel;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.filesystem.AbstractFsCheckpointStorageAccess;
import org.apache.flink.streaming.api.operators.CoordinatedOperatorFactory;
import org.apache.flink.streaming.api.operators.OneInputStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.api.operators.SimpleUdfStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.StreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.api.operators.collect.CollectSinkFunction;
import org.apache.flink.streaming.api.operators.collect.CollectSinkOperator;
import org.apache.flink.streaming.api.operators.collect.CollectSinkOperatorCoordinator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Flink's collect sink, which holds the workers' notes until the client fetches them. A job with
 * results waits for its client. Any other may outlive it, and drops the notes that nobody wants.
 *
 * <p>It also keeps the {@link Run} up to date, being the one subtask that sees every checkpoint. The
 * job cannot finish before it has heard that the last is complete.
 */
final class Outbox extends CollectSinkOperator<byte[]> {
    private static final long serialVersionUID = 1;
    private static final int BATCH_BYTES = 4 << 20, PATIENCE_SECONDS = 20, SOCKET_MILLIS = 10_000;
    private final boolean hasResults;
    private transient ExecutorService courier;
    private transient Future<?> delivery;
    private boolean deserted, advanced;
    private final Run run; // null if the job cannot be resumed
    private Path stop; // the savepoint that the job is stopping with
    private long stopNumber;

    Outbox(boolean hasResults, Run run) {
        super(BytePrimitiveArraySerializer.INSTANCE, BATCH_BYTES, "outbox");
        this.hasResults = hasResults;
        this.run = run;
    }

    @Override
    public void open() throws Exception {
        super.open();
        courier = Executors.newSingleThreadExecutor();
        delivery = CompletableFuture.completedFuture(null);
    }

    @Override
    public void processElement(StreamRecord<byte[]> record) throws Exception {
        byte[] note = record.getValue();
        if (hasResults) {
            userFunction.invoke(note, null);
        } else if (delivered()) {
            delivery = courier.submit(() -> {
                userFunction.invoke(note, null);
                return null;
            });
        }
    }

    private boolean delivered() throws Exception {
        try {
            delivery.get(deserted ? 0 : PATIENCE_SECONDS, TimeUnit.SECONDS);
            deserted = false;
        } catch (TimeoutException e) {
            deserted = true;
        }
        return !deserted;
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
        if (run != null) {
            run.checkIsLast();
        }
    }

    @Override
    public OperatorSnapshotFutures snapshotState(
            long checkpoint, long time, CheckpointOptions options, CheckpointStreamFactory streams) throws Exception {
        if (options.getCheckpointType().isSavepoint() && ((SavepointType) options.getCheckpointType())
                .getPostCheckpointAction() == SavepointType.PostCheckpointAction.SUSPEND) {
            stop = AbstractFsCheckpointStorageAccess.decodePathFromReference(options.getTargetLocation());
            stopNumber = checkpoint;
        }
        return super.snapshotState(checkpoint, time, options, streams);
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) throws Exception {
        super.notifyCheckpointComplete(checkpoint);
        if (run != null && checkpoint == stopNumber) {
            run.stopAt(stop, checkpoint);
        }
        if (run != null && !advanced) {
            run.advance();
            advanced = true;
        }
    }

    @Override
    public void finish() throws Exception {
        delivered();
        super.finish();
    }

    @Override
    public void close() throws Exception {
        if (courier != null) { // a collect sink that was never opened throws, which would shut the TaskManager down
            courier.shutdownNow();
            super.close();
        }
    }

    static final class Factory extends SimpleUdfStreamOperatorFactory<Object>
            implements CoordinatedOperatorFactory<Object>, OneInputStreamOperatorFactory<byte[], Object> {
        private static final long serialVersionUID = 1;

        Factory(boolean hasResults, Run run) {
            super(new Outbox(hasResults, run));
        }

        @Override
        public <T extends StreamOperator<Object>> T createStreamOperator(StreamOperatorParameters<Object> parameters) {
            OperatorID id = parameters.getStreamConfig().getOperatorID();
            ((CollectSinkFunction<?>) getUserFunction())
                    .setOperatorEventGateway(parameters.getOperatorEventDispatcher().getOperatorEventGateway(id));
            parameters.getOperatorEventDispatcher().registerEventHandler(id, (Outbox) getOperator());
            return super.createStreamOperator(parameters);
        }

        @Override
        public OperatorCoordinator.Provider getCoordinatorProvider(String name, OperatorID id) {
            return new CollectSinkOperatorCoordinator.Provider(id, SOCKET_MILLIS);
        }
    }
}
