package runnel;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * The conversation with one subtask's worker, shared by the operators of its chain. All but
 * {@link #listen} runs on the task's thread.
 *
 * <p>The worker always has room for WINDOW frames, and no more are sent until it acknowledges one.
 * So the task never waits to write while the worker waits for it to read.
 */
final class Worker {
    private static final int WINDOW = 16, CLOSE_SECONDS = 15;
    private static final ThreadLocal<Worker> OF_TASK = ThreadLocal.withInitial(Worker::new);

    final Map<Integer, Outlet> outlets = new HashMap<>();
    /** Has {@link #drain} called on the task's thread. */
    volatile Runnable onArrival = () -> {};
    /** Its sources have nothing more to read. */
    boolean ended;
    /** The job is stopping with a savepoint, and nothing that comes after that may be seen. */
    boolean halted;
    /** Its chain has told the next that there is no more. */
    boolean finished;

    private final BlockingQueue<byte[]> arrived = new ArrayBlockingQueue<>(2 * WINDOW);
    private final AtomicBoolean announced = new AtomicBoolean();
    private final ListAccumulator<byte[]> lastWords = new ListAccumulator<>();
    private Child child;
    private Thread listener;
    private int unacknowledged;
    private boolean over;

    static Worker ofThisTask() {
        return OF_TASK.get();
    }

    /** Returns an error that restarting would only repeat. The client looks for the markers. */
    static RuntimeException failure(String message) {
        return new SuppressRestartsException(new Exception(Child.marked(message)));
    }

    void launch(Environment task, int fragment) throws Exception {
        if (child == null) {
            child = new Child();
            child.start(task, fragment);
            listener = new Thread(this::listen, "Runnel worker of " + task.getTaskInfo().getTaskNameWithSubtasks());
            listener.setDaemon(true);
            listener.start();
        }
    }

    private void listen() {
        try {
            byte[] frame;
            do {
                arrived.put(frame = child.read());
                if (frame[0] != Frame.ACK && !announced.getAndSet(true)) {
                    announce();
                }
            } while (frame[0] != Frame.GONE);
        } catch (InterruptedException closed) {
            // Nobody is left to hear more.
        }
    }

    private void announce() {
        try {
            onArrival.run();
        } catch (RejectedExecutionException closing) {
            // What remains is read by close.
        }
    }

    void restore(int step, byte[] frame) {
        if (frame.length > 0) {
            ByteBuffer.wrap(frame).putInt(1, step);
            child.write(frame);
        }
    }

    void send(byte[] frame) throws Exception {
        while (unacknowledged == WINDOW) {
            handle(take());
        }
        unacknowledged++;
        child.write(frame);
    }

    /** Sends a frame, and passes on all that the worker does up to and because of it. */
    void call(byte[] frame) throws Exception {
        for (send(frame); unacknowledged > 0; ) {
            handle(take());
        }
    }

    /** Passes on what has arrived, and reports whether there was anything. */
    boolean drain() throws Exception {
        announced.set(false);
        int count = arrived.size();
        for (int i = 0; i < count; i++) {
            handle(take());
        }
        return count > 0;
    }

    /** Returns the next piece of a Step's state, or null after the last. */
    byte[] nextState(int step) throws Exception {
        while (true) {
            byte[] frame = take();
            if (frame[0] != Frame.STATE && frame[0] != Frame.SAVED) {
                handle(frame);
            } else if (Frame.a(frame) != step) {
                throw new IllegalStateException("step " + step + " was given the state of " + Frame.a(frame));
            } else {
                return frame[0] == Frame.STATE ? frame : null;
            }
        }
    }

    private byte[] take() throws Exception {
        if (over) {
            throw new IOException("the worker has ended");
        }
        return arrived.take();
    }

    private void handle(byte[] frame) throws Exception {
        switch (frame[0]) {
            case Frame.ACK:
                unacknowledged--;
                break;
            case Frame.NOTE:
                if (!halted && !finished) {
                    outlets.get(Outlet.NOTES).processElement(new StreamRecord<>(frame));
                } else if (Frame.b(frame) != Frame.RESULTS) {
                    lastWords.add(frame);
                }
                break;
            case Frame.DATA:
                if (!halted && !finished) {
                    outlets.get(Frame.a(frame)).processElement(new StreamRecord<>(frame));
                }
                break;
            case Frame.WATERMARK:
                if (!halted && !finished) {
                    outlets.get(Frame.a(frame)).mark(Frame.number(frame), Frame.b(frame) != 0);
                }
                break;
            case Frame.ENDED:
                ended = true;
                break;
            case Frame.FAILED:
                over = true;
                String why = new String(frame, Frame.HEADER, frame.length - Frame.HEADER, StandardCharsets.UTF_8);
                throw Frame.a(frame) == 1 ? new IOException(Child.marked(why)) : failure(why);
            case Frame.GONE:
                over = true;
                throw child.lost();
            default: // the state for a checkpoint that Flink has given up
        }
    }

    /** Lets the worker close its functions. What it says meanwhile leaves as an accumulator. */
    void close(RuntimeContext context, boolean canceled) throws Exception {
        OF_TASK.remove();
        if (child == null) {
            return;
        }
        try (Child closing = child) {
            if (listener == null || over) {
                return;
            }
            finished = true;
            context.addAccumulator("runnel " + closing.token, lastWords);
            closing.write(Frame.of(Frame.CLOSE, canceled ? 1 : 0, 0, 0));
            long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(CLOSE_SECONDS);
            for (byte[] frame; (frame = poll(deadline)) != null && frame[0] != Frame.CLOSE; ) {
                handle(frame);
            }
        } finally {
            if (listener != null) {
                listener.interrupt();
            }
        }
    }

    private byte[] poll(long deadline) {
        while (true) {
            try {
                return arrived.poll(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
            } catch (InterruptedException canceled) {
                // The task is already ending, and the deadline bounds the wait.
            }
        }
    }
}
