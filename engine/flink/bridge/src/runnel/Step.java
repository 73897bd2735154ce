package runnel;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.KeyGroupStatePartitionStreamProvider;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Stands for one of a worker's operators, and keeps its state. So state finds its operator again
 * even if another parallelism has led to other chains. The first Step of a chain also gives the
 * worker its input.
 */
final class Step extends AbstractStreamOperator<byte[]> implements OneInputStreamOperator<byte[], byte[]> {
    private static final long serialVersionUID = 1;
    private final int fragment, parallelism, id;
    private final boolean first, reads;
    private transient Worker worker;
    private transient ListState<byte[]> unkeyed;
    private long watermark = Long.MIN_VALUE;

    Step(int fragment, int parallelism, int id, boolean first, boolean reads) {
        this.fragment = fragment;
        this.parallelism = parallelism;
        this.id = id;
        this.first = first;
        this.reads = reads;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        if (getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks() != parallelism) {
            throw Worker.failure("the cluster changed the job's parallelism; rescale it through a savepoint instead");
        }
        worker = Worker.ofThisTask();
        worker.launch(getContainingTask().getEnvironment(), fragment);
        unkeyed = context.getOperatorStateStore()
                .getUnionListState(new ListStateDescriptor<>("unkeyed", BytePrimitiveArraySerializer.INSTANCE));
        for (byte[] frame : unkeyed.get()) {
            worker.restore(id, frame);
        }
        if (getKeyedStateBackend() != null) {
            for (KeyGroupStatePartitionStreamProvider group : context.getRawKeyedStateInputs()) {
                DataInputStream in = new DataInputStream(group.getStream());
                worker.restore(id, in.readNBytes(in.readInt()));
            }
        }
    }

    /** Flink opens a chain from its end, so the first Step comes last. */
    @Override
    public void open() throws Exception {
        if (first && !reads) {
            MailboxExecutor mailbox =
                    getContainingTask().getMailboxExecutorFactory().createExecutor(config.getChainIndex());
            worker.onArrival = () -> mailbox.execute(worker::drain, "a worker's output");
        }
        if (first) {
            worker.call(Frame.of(Frame.START, getRuntimeContext().getGlobalJobParameters().getOrDefault(Main.RESUMED, "")));
        }
    }

    @Override
    public void processElement(StreamRecord<byte[]> record) throws Exception {
        worker.send(record.getValue());
    }

    @Override
    public void processWatermark(Watermark mark) throws Exception {
        if (!reads && mark.getTimestamp() != Long.MAX_VALUE) { // the end of input is told by finish
            watermark = mark.getTimestamp();
            worker.send(Frame.of(Frame.WATERMARK, 0, 0, watermark));
        }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
        if (!reads) {
            worker.send(Frame.of(Frame.WATERMARK, 0, status.isIdle() ? 1 : 0, watermark));
        }
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
        if (first) {
            worker.call(Frame.of(Frame.BARRIER, 0, 0, checkpoint));
        }
    }

    @Override
    public OperatorSnapshotFutures snapshotState(
            long checkpoint, long time, CheckpointOptions options, CheckpointStreamFactory streams) throws Exception {
        worker.halted = options.getCheckpointType().isSavepoint()
                && ((SavepointType) options.getCheckpointType()).isSynchronous();
        return super.snapshotState(checkpoint, time, options, streams);
    }

    /** After a barrier the worker sends the state of each Step, last first, as Flink asks for it. */
    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        List<byte[]> rest = new ArrayList<>();
        for (byte[] frame; (frame = worker.nextState(id)) != null; ) {
            if (Frame.b(frame) < 0) {
                rest.add(frame);
                continue;
            }
            context.getRawKeyedOperatorStateOutput().startNewKeyGroup(Frame.b(frame));
            DataOutputStream out = new DataOutputStream(context.getRawKeyedOperatorStateOutput());
            out.writeInt(frame.length);
            out.write(frame);
        }
        unkeyed.update(rest);
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) throws Exception {
        super.notifyCheckpointComplete(checkpoint);
        if (first) {
            worker.call(Frame.of(Frame.COMMIT, 0, 0, checkpoint));
        }
    }

    @Override
    public void finish() throws Exception {
        if (first) {
            worker.call(Frame.of(Frame.FINISH));
            worker.finished = true;
        }
    }

    @Override
    public void close() throws Exception {
        try {
            Worker.ofThisTask().close(getRuntimeContext(), getContainingTask().isCanceled());
        } catch (Exception e) {
            if (!getContainingTask().isCanceled() && !getContainingTask().isFailing()) {
                throw e;
            }
            LOG.warn("The worker of a task that was already ending failed.", e); // to throw would shut the TaskManager down
        } finally {
            super.close();
        }
    }

    @Override
    protected boolean isUsingCustomRawKeyedState() {
        return true;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void setKeyContextElement1(StreamRecord record) {}
}
