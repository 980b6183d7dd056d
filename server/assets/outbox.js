// The recordings that the server has not acknowledged. IndexedDB keeps them across a reload.

const STORE_NAME = "uploads";

function toPromise(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

export class Outbox {
  /** Oldest first. Each has an id, contributorKey, label, rateHz, pcm and time. */
  uploads = [];
  #database = null;

  /** Load the stored uploads. Where storage is unavailable, as in some private windows, memory alone is used. */
  async load() {
    try {
      const request = indexedDB.open("earmark", 1);
      request.onupgradeneeded = () => request.result.createObjectStore(STORE_NAME, { keyPath: "id" });
      this.#database = await toPromise(request);
    } catch {
      return;
    }
    const uploads = await this.#runRequest((store) => store.getAll());
    this.uploads = (uploads ?? []).sort((first, second) => first.time - second.time);
  }

  async #runRequest(createRequest) {
    try {
      const store = this.#database.transaction(STORE_NAME, "readwrite").objectStore(STORE_NAME);
      return await toPromise(createRequest(store));
    } catch {
      return null;
    }
  }

  listUploads(contributorKey) {
    return this.uploads.filter((upload) => upload.contributorKey === contributorKey);
  }

  addUpload(upload) {
    this.uploads.push(upload);
    return this.#runRequest((store) => store.put(upload));
  }

  removeUpload(id) {
    this.uploads = this.uploads.filter((upload) => upload.id !== id);
    return this.#runRequest((store) => store.delete(id));
  }
}
