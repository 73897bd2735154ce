package runnel;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.IOUtils;

/** A worker's process and the loopback connection to it. The worker exits when that is lost. */
final class Child implements AutoCloseable {
    private static final int START_SECONDS = 120, KEPT_OUTPUT = 4000, BUFFER = 1 << 16;

    final String token = UUID.randomUUID().toString();
    private final StringBuffer output = new StringBuffer();
    private Path dir;
    private Process process;
    private Thread copier;
    private Socket socket;
    private DataInputStream in;
    private DataOutputStream out;

    static String marked(String message) {
        return "<runnel>" + message + "</runnel>";
    }

    static void checkPlatform(JsonNode job) {
        String os = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0].replace("mac", "darwin");
        String arch = System.getProperty("os.arch").replace("x86_64", "amd64").replace("aarch64", "arm64");
        String built = job.get("Platform").asText();
        if (!built.equals(os + "/" + arch)) {
            throw Worker.failure("the worker is built for " + built + ", but the cluster runs on " + os + "/" + arch
                    + "; " + job.get("PlatformAdvice").asText());
        }
    }

    void start(Environment task, int fragment) throws Exception {
        JsonNode job = Main.job();
        checkPlatform(job);
        dir = Files.createTempDirectory(task.getTaskManagerInfo().getTmpWorkingDirectory().toPath(), "runnel");
        List<String> command = new ArrayList<>(List.of(dir.resolve("worker").toString()));
        job.path("Args").forEach(arg -> command.add(arg.asText()));
        try (ServerSocket server = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"))) {
            ProcessBuilder builder = new ProcessBuilder(command).directory(dir.toFile()).redirectErrorStream(true);
            builder.environment().put("RUNNEL_TASK",
                    server.getLocalPort() + " " + token + " " + fragment + " " + task.getTaskInfo().getIndexOfThisSubtask());
            // A file cannot be run while a process that is being spawned has inherited it open. The
            // class of all processes is a lock that the jobs of a TaskManager share.
            synchronized (Process.class) {
                for (JsonNode name : job.get("Files")) {
                    try (InputStream file = Main.class.getResourceAsStream("/runnel/files/" + name.asText())) {
                        Files.copy(file, dir.resolve(name.asText()));
                    }
                }
                dir.resolve("worker").toFile().setExecutable(true);
                process = builder.start();
            }
            process.getOutputStream().close();
            copier = new Thread(this::copyOutput, "Runnel worker's output");
            copier.setDaemon(true);
            copier.start();
            accept(server);
        }
        output.setLength(0);
    }

    private void accept(ServerSocket server) throws Exception {
        byte[] expected = token.getBytes(StandardCharsets.UTF_8);
        server.setSoTimeout(100);
        for (long start = System.nanoTime(); System.nanoTime() - start < TimeUnit.SECONDS.toNanos(START_SECONDS); ) {
            boolean alive = process.isAlive();
            try {
                socket = server.accept();
                socket.setSoTimeout(5000);
                if (MessageDigest.isEqual(expected, socket.getInputStream().readNBytes(expected.length))) {
                    socket.setSoTimeout(0);
                    socket.setTcpNoDelay(true);
                    in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
                    out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream(), BUFFER));
                    return;
                }
            } catch (SocketTimeoutException waiting) {
                if (!alive) {
                    throw ending("ended before it reached the job");
                }
            }
            IOUtils.closeQuietly(socket);
            TimeUnit.MILLISECONDS.sleep(1); // where a cancelled task is interrupted
        }
        throw Worker.failure("the worker did not reach the job in " + START_SECONDS + " seconds\n" + output);
    }

    private void copyOutput() {
        byte[] buffer = new byte[KEPT_OUTPUT];
        try (InputStream from = process.getInputStream()) {
            for (int n; (n = from.read(buffer)) > 0; ) {
                System.out.write(buffer, 0, n);
                if (output.length() < KEPT_OUTPUT) {
                    output.append(new String(buffer, 0, n, StandardCharsets.UTF_8));
                }
            }
        } catch (IOException killed) {
            // There is no more to copy.
        }
    }

    /** Returns the next frame, or GONE. */
    byte[] read() {
        try {
            byte[] frame = new byte[in.readInt()];
            in.readFully(frame);
            return frame;
        } catch (IOException | OutOfMemoryError e) {
            if (e instanceof Error) {
                output.append("The TaskManager's heap has no room for a message from the worker.");
            }
            return Frame.of(Frame.GONE);
        }
    }

    void write(byte[] frame) {
        try {
            out.writeInt(frame.length);
            out.write(frame);
            out.flush();
        } catch (IOException e) {
            // Reading tells of it, after any last words of the worker.
        }
    }

    IOException lost() throws InterruptedException {
        return ending("ended unexpectedly");
    }

    private IOException ending(String how) throws InterruptedException {
        String status = process.waitFor(2, TimeUnit.SECONDS) ? " (exit status " + process.exitValue() + ")" : "";
        copier.join(1000);
        return new IOException(marked(("a worker " + how + status + "\n" + output).trim()));
    }

    @Override
    public void close() {
        IOUtils.closeQuietly(socket);
        if (process != null) {
            process.destroyForcibly();
        }
        if (dir != null) {
            FileUtils.deleteDirectoryQuietly(dir.toFile());
        }
    }
}
